"""Any metric, and any dependence within units: the spread over replicates of hashed blocks."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from steelyard._typing import Array
from steelyard.errors import option
from steelyard.inputs.groups import BLOCKS
from steelyard.intervals import formulas
from steelyard.intervals.base import FEWEST, Method, Reasons, Uncertainty
from steelyard.intervals.delta import has_tail, linearised, products_spec
from steelyard.intervals.formulas import Spread
from steelyard.intervals.from_spread import for_pair, for_value
from steelyard.tallies.base import AnySpec
from steelyard.tallies.counts import CountsSpec
from steelyard.tallies.scope import HALVES, LEAVE_ONE_OUT
from steelyard.tallies.sorted.curves import Curve

if TYPE_CHECKING:
    from steelyard.estimation.estimator import Estimator
    from steelyard.metrics.parse import MetricCall
    from steelyard.plan import Plan

_DESIGNS = {
    "jackknife": (LEAVE_ONE_OUT, formulas.jackknife),
    "half-samples": (HALVES, formulas.half_samples),
}
_FEW_UNITS, _FEW_FOR_A_THRESHOLD = 15, 100
_MIXED = (
    "a state from release 0.1.0 was merged with a newer one, and the two keep different tallies "
    "for intervals. Evaluate those rows again to get them"
)


class Blocks(Method):
    needs_blocks = True

    def applies(self, plan: Plan, call: MetricCall) -> bool:
        return True

    def tallies(self, plan: Plan, call: MetricCall, model: str) -> Iterable[AnySpec]:
        """The products of the rows' terms show how skewed a loss is, which blocks cannot."""
        wanted = plan.repairs_intervals and plan.schema.unit and has_tail(call)
        return filter(None, [products_spec(plan, call, model)] if wanted else [])

    def of_value(self, own: Estimator) -> Uncertainty | None:
        name, withheld = own.call.metric.interval, _too_few_blocks(own)
        if _all_withheld(own, [*own.too_few, *withheld]):
            return Uncertainty.none(own.value.shape, [*own.too_few, *withheld], name)
        terms = linearised(own) if has_tail(own.call) else None
        spread = block_spread(own, own.value, replicates(own))
        found = for_value(own, name, spread, _units(own), terms.tail() if terms else None)
        withheld[:0] = own.too_few
        return replace(
            found,
            withheld=[*withheld, *found.withheld],
            warnings=[*found.warnings, *_warnings(own)],
        )

    def of_pair(self, own: Estimator, other: Estimator, sign: int) -> Uncertainty | None:
        name = own.call.metric.interval
        withheld = [*own.too_few, *_too_few_blocks(own), *other.too_few, *_too_few_blocks(other)]
        if _all_withheld(own, withheld):
            return Uncertainty.none(own.value.shape, withheld, name)
        value, each = own.value + sign * other.value, replicates(own) + sign * replicates(other)
        found = for_pair(own, other, name, block_spread(own, value, each))
        return replace(found, withheld=[*withheld, *found.withheld])


def replicates(own: Estimator) -> Array:
    """(slice, replicate, label)."""
    if "replicates" not in own.memo:
        design = _DESIGNS[own.call.metric.interval][0]
        values = own.reader.outcome(own.call, own.model, own.breakdown, design).values
        own.memo["replicates"] = values[..., own.places]
    return own.memo["replicates"]


def block_spread(own: Estimator, value: Array, replicates: Array) -> Spread:
    spread = _DESIGNS[own.call.metric.interval][1](value, replicates, own.rows)
    if own.is_biased and own.reader.plan.repairs_intervals:
        filled = (own.rows > 0)[..., None]
        excess = np.where(filled, replicates - value[:, None], 0.0).sum(axis=1)
        spread = replace(spread, bias=excess * spread.df / (spread.df + 1))
    if not own.reader.plan.schema.unit:
        return spread
    # A few large units make the variance less certain than the count of blocks suggests.
    return replace(spread, df=np.maximum(_kish(own.rows) - 1, 1))


def _kish(rows: Array) -> Array:
    sizes = rows.astype(np.float64)
    return sizes.sum(axis=1, keepdims=True) ** 2 / (sizes**2).sum(axis=1, keepdims=True)


def _units(own: Estimator) -> Array:
    """Kish's count of the units, which the blocks' sizes show by how much they vary."""
    scatter = own.rows.var(axis=1, ddof=1, keepdims=True) * BLOCKS
    return np.clip(own.size / scatter * own.size, _kish(own.rows), own.size)


def _warnings(own: Estimator) -> Reasons:
    reasons: Reasons = []
    if own.reader.plan.schema.unit:
        text = f"There are few values of {option('unit')}, so the interval may be too narrow."
        reasons.append((_kish(own.rows) < _FEW_UNITS, text))
    if own.call.metric.name == "recall_at_precision" and own.rarer_class is not None:
        # Precision does not fall steadily along the curve, so this value moves in large jumps.
        text = "There are few positive rows, so the interval may be too narrow."
        reasons.append((own.rarer_class < _FEW_FOR_A_THRESHOLD, text))
    return reasons


def _all_withheld(own: Estimator, reasons: Reasons) -> bool:
    return bool(np.any([np.broadcast_to(at, own.value.shape) for at, _ in reasons], axis=0).all())


def _filled(by_block: Array) -> Array:
    return (by_block > 0).sum(axis=1, keepdims=True)


def _too_few_blocks(own: Estimator) -> Reasons:
    if own.reader.plan.options.intervals_from == "nothing":
        return [(True, _MIXED)]
    reasons = [(_filled(own.rows) < FEWEST, f"there are too few values of {option('unit')}")]
    subject, rare = own.outcome.subject, "too few rows are of the rarer class"
    if own.call.is_binary and isinstance(subject, Curve):
        reasons.append((_filled(subject.store.totals[:, :, 0]).min(axis=-1) < FEWEST, rare))
    elif own.call.is_binary and isinstance(own.specs[0], CountsSpec):
        data = own.data(own.specs[0])
        involved = (data["tp"] + data["fp"] + data["fn"])[..., own.reader.positive]
        reasons.append((_filled(involved) < FEWEST, rare))
    return reasons
