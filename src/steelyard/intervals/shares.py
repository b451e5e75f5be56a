"""Shares of independent, unweighted rows: Wilson's and the exact interval, and McNemar's test."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from steelyard.intervals import formulas
from steelyard.intervals.base import Method, Uncertainty
from steelyard.tallies.base import AnySpec

if TYPE_CHECKING:
    from steelyard.estimation.estimator import Estimator
    from steelyard.metrics.parse import MetricCall
    from steelyard.plan import Plan

_NO_TRIALS = "no rows count towards it"


class Shares(Method):
    def applies(self, plan: Plan, call: MetricCall) -> bool:
        plain = not plan.schema.unit and plan.options.method != "jackknife"
        return plain and call.metric.trials is not None and call.average in (None, "none")

    def suffices(self, plan: Plan, call: MetricCall) -> bool:
        # Any batch may bring weights.
        return False

    def paired_tallies(self, plan: Plan, call: MetricCall, model: str) -> Iterable[AnySpec]:
        return plan.specs(call, model)[:1] if call.metric.paired and call.average is None else ()

    def of_value(self, own: Estimator) -> Uncertainty | None:
        if own.reader.weighted or not own.is_share:
            return None
        exact = partial(formulas.clopper_pearson, own.value, own.trials)
        withheld = [(own.trials == 0, _NO_TRIALS)]
        if own.reader.plan.options.method == "exact":
            return Uncertainty("exact", exact, withheld)
        wilson = partial(formulas.wilson, own.value, own.trials)
        return Uncertainty("wilson", wilson, withheld, exact=exact)

    def of_pair(self, own: Estimator, other: Estimator, sign: int) -> Uncertainty | None:
        plain = own.is_share and other.is_share and not own.reader.weighted
        if not (plain and own.call.metric.paired and own.view(own.specs[0], other)):
            return None
        joint = own.reader.outcome(own.call, own.model, own.breakdown, other=other.model)
        both, gap = own.shown(joint.values), own.value - other.value
        mine, theirs = (np.round(abs(side.value - both) * own.trials) for side in (own, other))
        # For a rate of errors the joint model errs where either does, which swaps the two.
        swapped = (mine - theirs) * gap < 0
        counts = np.where(swapped, theirs, mine), np.where(swapped, mine, theirs), own.trials
        return Uncertainty(
            "mcnemar",
            partial(formulas.bonett_price, *counts),
            [(own.trials == 0, _NO_TRIALS)],
            p=formulas.mcnemar(*counts[:2]),
        )
