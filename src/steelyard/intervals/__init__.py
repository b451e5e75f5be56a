"""Confidence intervals and paired tests: one file for each method, all behind `base.Method`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from steelyard.intervals.areas import AreaInfluence, TextbookDeLong
from steelyard.intervals.base import Method
from steelyard.intervals.blocks import Blocks
from steelyard.intervals.delta import Delta
from steelyard.intervals.leave_one_out import LeaveOneOut
from steelyard.intervals.order_statistics import OrderStatistics
from steelyard.intervals.parts import Folds, Seeds, UnitMean
from steelyard.intervals.shares import Shares

if TYPE_CHECKING:
    from steelyard.metrics.parse import MetricCall
    from steelyard.plan import Plan

METHODS: tuple[Method, ...] = (
    Folds(),
    Seeds(),
    UnitMean(),
    Shares(),
    TextbookDeLong(),
    LeaveOneOut(),
    Delta(),
    AreaInfluence(),
    OrderStatistics(),
    Blocks(),
)
"""The interval methods. The first that applies, and finds what it needs in a state, is used."""


def methods_for(plan: Plan, call: MetricCall) -> Iterator[Method]:
    """The methods to prepare for: those that apply, up to one that suffices for any rows."""
    if plan.options.confidence is None or call.metric.table:
        return
    if call.metric.interval not in ("jackknife", "half-samples"):
        return
    for method in METHODS:
        if method.applies(plan, call):
            yield method
            if method.suffices(plan, call):
                return
