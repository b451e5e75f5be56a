"""Reading tables in a forked process, where Polars would wait for ever on threads that are gone."""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from steelyard.errors import InputError

Value = TypeVar("Value")

_POLARS_THREADS = ("polars-0", "async-executor", "tokio-")
_SERVE = (
    "import pickle, sys; sys.path = pickle.load(sys.stdin.buffer); "
    "from steelyard.engines.forks import serve; serve()"
)
_running_before = _stranded = False


def _look() -> None:
    global _running_before
    for name in Path("/proc/self/task").glob("*/comm") if "polars" in sys.modules else ():
        with suppress(OSError):  # The thread has just ended.
            _running_before |= name.read_text().startswith(_POLARS_THREADS)


def _inherit() -> None:
    global _stranded
    _stranded = _running_before


# Elsewhere, multiprocessing does not fork.
if sys.platform == "linux":
    os.register_at_fork(before=_look, after_in_child=_inherit)


def with_polars(work: Callable[[], Value]) -> Value:
    """Do the work here or, if Polars was running when this process was forked, in a fresh one."""
    if not _stranded:
        return work()
    import cloudpickle

    sent = pickle.dumps(sys.path) + cloudpickle.dumps(work)
    answer = subprocess.check_output([sys.executable, "-c", _SERVE], input=sent)
    refusal, value = pickle.loads(answer)
    if refusal:
        raise InputError(refusal)
    return value


def serve() -> None:
    import cloudpickle

    # A custom metric may print.
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    try:
        cloudpickle.dump((None, pickle.load(sys.stdin.buffer)()), answers)
    except InputError as error:
        cloudpickle.dump((str(error), None), answers)
    answers.flush()
