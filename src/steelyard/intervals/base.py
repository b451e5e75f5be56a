"""What an interval method is, and what it gives."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from steelyard._typing import Array
from steelyard.tallies.base import AnySpec

if TYPE_CHECKING:
    from steelyard.estimation.estimator import Estimator
    from steelyard.metrics.parse import MetricCall
    from steelyard.plan import Plan

SMALL = 30
"""A slice of fewer rows is marked, and gets no interval but an exact one."""
FEWEST = 5
"""The fewest blocks, or rows in the rarer class, whose spread gives an interval."""
Interval = Callable[[float], tuple[Array, Array]]
"""A function from a confidence level to the low and the high ends."""
Reasons = list[tuple[Any, str]]
"""Where something holds, as a mask that fits (slice, label), and what to say there."""


@dataclass(frozen=True)
class Uncertainty:
    """The uncertainty of values or of differences. Arrays are (slice, label)."""

    method: str | None
    interval: Interval
    withheld: Reasons = field(default_factory=list)
    """Why there is no interval. The first reason that holds is given."""
    warnings: Reasons = field(default_factory=list)
    """Why an interval that is given may still be too narrow."""
    p: Array | None = None
    exact: Interval | None = None
    """An interval that also holds far out in the tails, where the usual one does not."""

    @staticmethod
    def none(shape: tuple[int, ...], withheld: Reasons, method: str | None = None) -> Uncertainty:
        nothing = np.full(shape, np.nan)
        return Uncertainty(method, lambda _: (nothing, nothing), withheld, p=nothing)


class Method(ABC):
    """The plan asks a method what to tally, and the estimator asks it for intervals."""

    needs_blocks: ClassVar[bool] = False
    """Whether the metric's own tallies must be kept by block."""

    @abstractmethod
    def applies(self, plan: Plan, call: MetricCall) -> bool: ...

    def suffices(self, plan: Plan, call: MetricCall) -> bool:
        """Whether it serves whatever rows may come, so that no later method need be prepared."""
        return True

    def tallies(self, plan: Plan, call: MetricCall, model: str) -> Iterable[AnySpec]:
        """What it needs of one model, beyond the metric's own tallies."""
        return ()

    def paired_tallies(self, plan: Plan, call: MetricCall, model: str) -> Iterable[AnySpec]:
        """What it needs of two models together."""
        return ()

    @abstractmethod
    def of_value(self, own: Estimator) -> Uncertainty | None:
        """The uncertainty of one model's values, or None if the state lacks what is needed."""

    @abstractmethod
    def of_pair(self, own: Estimator, other: Estimator, sign: int) -> Uncertainty | None:
        """The uncertainty of `own + sign × other`: the difference or, with the sign 1, the sum."""


def first_reason(reasons: Reasons, shape: tuple[int, ...]) -> Array:
    """The note for each place that has no interval."""
    notes = np.full(shape, None, object)
    for where, reason in reversed(reasons):
        notes[np.broadcast_to(where, shape)] = f"No interval: {reason}."
    return notes
