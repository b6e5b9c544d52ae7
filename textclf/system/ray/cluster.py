"""A cluster's machines, how work is divided among them, and plain tasks."""

import math
from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from textclf.config import Config
from textclf.errors import ConfigError, WorkerLost
from textclf.system import log
from textclf.system.permissions import withheld
from textclf.system.ray.calls import RETRIES, Share, explained


class _Machine(NamedTuple):
    """A node that takes work."""

    id: str
    name: str
    cores: int
    gpus: int


class Cluster:
    """The machines that are alive at the time of asking."""

    def __init__(self, config: Config) -> None:
        self._config = config

    def describe(self) -> str:
        """Count its machines, cores and GPUs."""
        machines = self._machines(needs_gpu=False)
        counts = {
            "machine": len(machines),
            "core": sum(machine.cores for machine in machines),
            "GPU": sum(machine.gpus for machine in machines),
        }
        return ", ".join(f"{n:,} {noun}{'s' * (n > 1)}" for noun, n in counts.items() if n)

    def share(self, tasks: int | None = None, may_use_gpu: bool = False) -> Share:
        """Divide the cluster among some tasks, or with None among as many as there are cores.

        Each gets `threads` cores if that was typed, and one GPU if it may and there are any.
        """
        config, machines = self._config, self._machines(may_use_gpu)
        gpus = sum(machine.gpus for machine in machines) if self._uses_gpus(may_use_gpu) else 0
        total = sum(machine.cores for machine in machines)
        workers = min(tasks or total, gpus or total, config.ray.workers or total)
        per_machine = math.ceil((workers if tasks or gpus else total) / len(machines))
        smallest = min(machine.cores for machine in machines)
        cores = min(config.threads or max(smallest // per_machine, 1), smallest)
        room = sum(machine.cores // cores for machine in machines)
        return Share(min(workers, room), cores, int(gpus > 0), Path.cwd(), withheld())

    def share_by_machine(self) -> Share:
        """Give each machine one worker, with the cores and GPUs that all of them have."""
        machines = self._machines(needs_gpu=True)
        cores = min(machine.cores for machine in machines)
        return Share(
            workers=min(len(machines), self._config.ray.workers or len(machines)),
            cores=min(self._config.threads or cores, cores),
            gpus=min(machine.gpus for machine in machines) if self._uses_gpus(True) else 0,
            folder=Path.cwd(),
            withheld=withheld(),
        )

    def check_room(self, share: Share) -> None:
        """Refuse more lasting workers than the machines can hold."""
        room = sum(
            min(m.cores // share.reserved_cores, m.gpus // share.gpus if share.gpus else math.inf)
            for m in self._machines(needs_gpu=bool(share.gpus))
        )
        if room < share.workers:
            raise ConfigError(
                f"The run was begun by {share.workers} workers, and Ray's cluster has room for "
                f"{room:.0f}. Add machines, or name another run."
            )

    def executor(self, share: Share) -> Executor:
        """Return what runs functions on workers of this share, and again if a worker dies."""
        return _Tasks(share)

    def check_shared(self, *paths: Path) -> None:
        """Refuse paths that exist here and not on every machine."""
        machines, share, looks = self._machines(needs_gpu=False), self.share(), []
        for machine in machines:
            there = NodeAffinitySchedulingStrategy(machine.id, soft=False)
            task = _task(num_cpus=0, scheduling_strategy=there)
            looks.append(task.remote(share, _missing, paths))
        for machine, look in zip(machines, looks, strict=True):
            with suppress(WorkerLost), explained():  # One that has just died gets no work.
                if missing := ray.get(look):
                    raise ConfigError(
                        f"Ray's machine {machine.name} does not see {missing[0]}. Put the corpus, "
                        "shard.dir and run on a disk that all machines share, or in a bucket, as "
                        "in run=s3://BUCKET/run."
                    )

    def _uses_gpus(self, may_use_gpu: bool) -> bool:
        config = self._config
        if not may_use_gpu or config.device == "cpu" or config.model.kernel == "native":
            return False
        has_gpus = ray.cluster_resources().get("GPU", 0) >= 1
        if config.device == "gpu" and not has_gpus:
            raise ConfigError("device=gpu: Ray's cluster has no GPU. Type device=cpu.")
        return has_gpus

    def _machines(self, needs_gpu: bool) -> list[_Machine]:
        """List those with cores, or only those with a GPU if that is wanted and there are any."""
        machines = [
            _Machine(
                node["NodeID"],
                node["NodeManagerHostname"],
                int(node["Resources"].get("CPU", 0)),
                int(node["Resources"].get("GPU", 0)),
            )
            for node in ray.nodes()
            if node["Alive"]
        ]
        least_gpus = int(self._uses_gpus(needs_gpu))
        if usable := [m for m in machines if m.cores and m.gpus >= least_gpus]:
            return usable
        raise ConfigError(
            "Ray's cluster has no machine with a core to give. Add one with `ray start "
            "--address=HOST:PORT`, or raise the autoscaler's least number of workers."
        )


class _Tasks(Executor):
    """Ray's tasks as the standard library's futures."""

    def __init__(self, share: Share) -> None:
        self._share = share
        # A process keeps the card that it first used, so each task with one gets a new process.
        self._task = _task(num_cpus=share.cores, num_gpus=share.gpus, max_calls=share.gpus)
        self._running: set[ray.ObjectRef] = set()

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **_: Any) -> Future[Any]:
        """Have a worker call `function(*arguments)`."""
        future: Future[Any] = Future()
        future.set_running_or_notify_cancel()

        def pass_on(done: Future[Any]) -> None:
            self._running.discard(reference)
            try:
                with explained():
                    future.set_result(done.result())
            except Exception as error:
                future.set_exception(error)

        reference = self._task.remote(self._share, function, *arguments)
        self._running.add(reference)
        reference.future().add_done_callback(pass_on)
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Kill the tasks that have not ended, whose results nobody waits for."""
        for reference in list(self._running):
            ray.cancel(reference, force=True)


def _task(**options: Any) -> Any:
    return ray.remote(**{"max_retries": RETRIES, "scheduling_strategy": "SPREAD", **options})(_call)


def _call(share: Share, function: Callable[..., Any], *arguments: Any) -> Any:
    share.enter()
    with log.quiet():
        return function(*arguments)


def _missing(paths: tuple[Path, ...]) -> list[Path]:
    return [path for path in paths if not path.exists()]
