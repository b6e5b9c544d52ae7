"""Have Ray Train start the workers of a tf.distribute job, and start them again if one dies."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import ray
import ray.train
from pyarrow import fs
from ray.exceptions import RayError
from ray.util.queue import Empty, Queue
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from textclf.errors import WorkerLost
from textclf.system import log
from textclf.system.folders import workspace
from textclf.system.ray.calls import RETRIES, USER_ERRORS, Share, explained, lost
from textclf.system.remote import is_remote
from textclf.system.remote.streams import file_system

T = TypeVar("T")
_POLL_SECONDS = 0.5
_MOST_WAITS = 15  # of about a minute each, for a cluster to have room for the workers


class _Started(NamedTuple):
    """The chief's first message."""


class _Finished(NamedTuple):
    """The chief's last message."""

    result: Any


def run_workers(
    work: Callable[[], T], share: Share, folder: Path, environment: Mapping[str, str]
) -> T:
    """Call `work` on each worker, with TF_CONFIG set. Report and return what the chief's call does.

    folder: one that all machines see, for Ray Train's own notes. It is deleted afterwards.
    environment: for the workers, in which Ray imports TensorFlow before textclf can set it up
    """
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    messages = Queue(actor_options={"num_cpus": 0, "scheduling_strategy": here})
    settings = {name: value for name, value in os.environ.items() if name.startswith("RAY_TRAIN_")}
    # A task, not a thread: a thread cannot be stopped, and if one still waits for Ray when the
    # driver disconnects, Ray may end the process before it has printed its error.
    fit = ray.remote(
        num_cpus=0,
        max_calls=1,
        max_retries=0,
        scheduling_strategy=here,
        runtime_env={"env_vars": settings},
    )(_fit)
    with workspace(folder, shared=True), explained(), log.Replay() as replay:
        fitting = fit.remote(work, share, messages, _run_config(folder, environment))
        try:
            return _listen(messages, fitting, replay)
        finally:
            ray.cancel(fitting, force=True)  # The workers end with the task that started them.


def _run_config(folder: Path, environment: Mapping[str, str]) -> ray.train.RunConfig:
    store, path = None, str(folder.absolute())
    if is_remote(folder):
        remote, path = file_system(path)
        store = fs.PyFileSystem(fs.FSSpecHandler(remote))
    return ray.train.RunConfig(
        name="workers",
        storage_path=path,
        storage_filesystem=store,
        failure_config=ray.train.FailureConfig(
            max_failures=RETRIES, controller_failure_limit=_MOST_WAITS
        ),
        worker_runtime_env={"env_vars": {**environment, "RAY_TRAIN_ENABLE_PRINT_PATCH": "0"}},
    )


def _fit(
    work: Callable[[], Any], share: Share, messages: Queue, run_config: ray.train.RunConfig
) -> None:
    """Start the workers, and return when they have ended."""
    from ray.train.tensorflow import TensorflowTrainer

    scaling_config = ray.train.ScalingConfig(
        num_workers=share.workers,
        use_gpu=bool(share.gpus),
        resources_per_worker={"CPU": share.reserved_cores, "GPU": share.gpus},
        placement_strategy="SPREAD",
    )
    TensorflowTrainer(
        lambda: _work(work, share, messages), scaling_config=scaling_config, run_config=run_config
    ).fit()


def _listen(messages: Queue, fitting: ray.ObjectRef, replay: log.Replay) -> Any:
    """Act on the workers' messages until they have ended, or one has met an error of the user's."""
    has_started, finished = False, None
    while not (_has_ended(fitting) and messages.empty()):
        with suppress(Empty):
            match message := messages.get(timeout=_POLL_SECONDS):
                case log.Event():
                    replay(message)
                case _Started():
                    if has_started:
                        log.warn("A worker was lost, and Ray has started all of them again.")
                    has_started = True
                case _Finished():
                    finished = message
                case _:
                    raise message
    if finished:
        return finished.result
    try:
        ray.get(fitting)
    except RayError as error:
        raise lost(error) from error
    raise lost(RuntimeError("the chief gave no result"))


def _has_ended(task: ray.ObjectRef) -> bool:
    ready, _ = ray.wait([task], timeout=0)
    return bool(ready)


def _work(work: Callable[[], Any], share: Share, messages: Queue) -> None:
    share.enter()
    os.environ.pop("TF_USE_LEGACY_KERAS", None)  # Ray sets it, and textclf needs Keras 3.
    is_chief = ray.train.get_context().get_world_rank() == 0
    if is_chief:
        messages.put(_Started())
    try:
        with log.reporting_to(log.Relay(messages.put) if is_chief else log.Reporter()):
            result = work()
    except WorkerLost:
        raise
    except USER_ERRORS as error:
        messages.put(error)
        raise
    if is_chief:
        messages.put(_Finished(result))
