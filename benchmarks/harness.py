"""Timing a workload against its peers, after checking that their answers agree."""

from __future__ import annotations

import gc
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

Run = Callable[[], Any]
"""It returns its answer: a number, or several."""

HEADER = (
    "| Workload | Steelyard | Fastest peer | Its time | Ratio | Target "
    "| scikit-learn | From floor |\n"
    "|---|--:|---|--:|--:|--:|--:|--:|"
)
_TURNS = 6
_SECONDS_A_TURN = 0.15
_SECONDS_IN_ALL = 12


@dataclass(frozen=True)
class Workload:
    """A module of this package yields these from `workloads()`, building each one's data then."""

    name: str
    ours: Run
    peers: Mapping[str, Run]
    target: float = 1.0
    """How many times as fast as the fastest peer we are to be. Below 1, it caps a cost."""
    floor: Run | None = None
    """The least work that any solution does, on all cores."""
    tolerance: float | None = 1e-6
    """For the answers, some of which peers work out in float32. None if they are not alike."""
    repeat: int = 1
    """Calls in one timing, for a workload too short to time alone."""
    remark: Callable[[], str] = field(default=str)
    """Anything else that was measured, to print beside the name."""


def timed(runs: list[Run], repeat: int = 1) -> list[tuple[float, Any]]:
    """Each one's best time, and its answer. They take turns, as a shared machine's speed drifts."""
    times: list[list[float]] = [[] for _ in runs]
    answers: list[Any] = [None] * len(runs)
    for _ in range(_TURNS):
        for at, (run, own) in enumerate(zip(runs, times, strict=True)):
            first = len(own)
            while sum(own) < _SECONDS_IN_ALL and sum(own[first:]) < _SECONDS_A_TURN:
                gc.collect(0)
                start = time.perf_counter()
                for _ in range(repeat):
                    answers[at] = run()
                own.append(time.perf_counter() - start)
    return [(min(own) / repeat, answer) for own, answer in zip(times, answers, strict=True)]


def ten_times(run: Run) -> Run:
    """Both sides then take about as long, so that neither is likelier to meet a quiet moment."""

    def runs() -> None:
        for _ in range(10):
            run()

    return runs


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def _times(ratio: float) -> str:
    return f"{ratio:,.{0 if ratio >= 20 else 1 if ratio >= 2 else 2}f}x"


def measure(workload: Workload) -> tuple[str, bool]:
    """A row of the table, and whether the target was met."""
    runs = [workload.ours, *workload.peers.values(), *filter(None, [workload.floor])]
    (ours, answer), *others = timed(runs, workload.repeat)
    peers = {}
    for name, (seconds, theirs) in zip(workload.peers, others, strict=False):
        peers[name] = seconds
        if workload.tolerance is not None:
            np.testing.assert_allclose(
                np.asarray(answer, float),
                np.asarray(theirs, float),
                rtol=workload.tolerance,
                err_msg=f"{workload.name}: {name} disagrees",
            )
    fastest = min(peers, key=peers.__getitem__)
    ratio, reference = peers[fastest] / ours, peers.get("scikit-learn")
    met, capped = ratio >= workload.target, workload.target < 1
    cells = [
        " ".join(filter(None, [workload.name, workload.remark()])),
        duration(ours),
        fastest,
        duration(peers[fastest]),
        (f"{1 / ratio:.3g}x the time" if capped else _times(ratio)) + ("" if met else " (missed)"),
        f"at most {1 / workload.target:.3g}x" if capped else f"{workload.target:.3g}x",
        _times(reference / ours) if reference else "",
        f"{ours / others[-1][0]:.1f}x" if workload.floor else "",
    ]
    return f"| {' | '.join(cells)} |", met


def report(workloads: Iterable[Workload], only: str = "") -> int:
    """Print a table, and return how many targets were missed."""
    print(HEADER, flush=True)
    missed = 0
    for workload in workloads:
        if only.lower() in workload.name.lower():
            row, met = measure(workload)
            print(row, flush=True)
            missed += not met
    return missed
