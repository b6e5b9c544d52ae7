"""Run one contender in its own process, under a cap on time and memory."""

import json
import os
import sys
import tempfile
import time
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from benchmarks.job import Figures, Job
from textclf.system.machine import peak_memory_mb
from textclf.system.process import claim


class Contender(NamedTuple):
    name: str
    function: str  # MODULE.NAME in this package, called with a Job and the options
    options: dict[str, Any] = {}  # noqa: RUF012
    needs: str | None = None  # an optional module
    whole: bool = False  # works through a whole corpus, so no cap on time applies


def measure(contender: Contender, job: Job, seconds: float, megabytes: float) -> Figures:
    """Return the contender's figures, or an "outcome" that says why there are none."""
    if contender.needs and not find_spec(contender.needs):
        return {"outcome": f"skipped: {contender.needs} is not installed"}
    request = json.dumps(
        [contender.function, str(job.work), job.repeats, job.seconds, contender.options]
    )
    root = str(Path(__file__).parents[1])
    defaults = {"TF_CPP_MIN_LOG_LEVEL": "3", "TF_ENABLE_ONEDNN_OPTS": "1"}
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        process = psutil.Popen(
            [sys.executable, "-m", __name__, request],
            stdout=out,
            stderr=errors,
            cwd=job.work,
            env=defaults | os.environ | {"PYTHONPATH": root},
        )
        deadline = time.monotonic() + seconds
        try:
            while process.poll() is None:
                if time.monotonic() > deadline and not contender.whole:
                    return {"outcome": f"did not finish in {seconds:g} s"}
                with suppress(psutil.Error):
                    if process.memory_info().rss > megabytes * 2**20:
                        return {"outcome": f"needed more than {megabytes:,.0f} MB"}
                time.sleep(0.2)
        finally:
            with suppress(psutil.Error):
                process.kill()
            process.wait()
        out.seek(0)
        errors.seek(0)
        if process.returncode:
            last = errors.read().strip().rpartition("\n")[2]
            return {"outcome": f"failed with status {process.returncode}: {last[:200]}"}
        return json.loads(out.readlines()[-1])


if __name__ == "__main__":
    claim()
    function, work, repeats, duration, options = json.loads(sys.argv[1])
    module, name = function.split(".")
    contend = getattr(import_module(f"benchmarks.{module}"), name)
    figures = contend(Job(Path(work), repeats, duration), **options)
    print(json.dumps({"peak_memory_mb": peak_memory_mb()} | figures), flush=True)
    os._exit(0)  # generators still blocked inside tf.data can hang an orderly exit
