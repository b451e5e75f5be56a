"""One metric of one model over a breakdown: its values, notes, bounds and intervals."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from steelyard._lazy import lazy
from steelyard._typing import Array
from steelyard.errors import listed, option
from steelyard.estimation.intervals import formulas
from steelyard.estimation.intervals.formulas import Spread
from steelyard.estimation.state_reader import StateReader
from steelyard.estimation.summaries import SMALL, Estimates
from steelyard.inputs.groups import Slice
from steelyard.metrics.arithmetic import join_notes, note_where
from steelyard.metrics.compute import MetricValues
from steelyard.metrics.magnitudes import OUT_OF_RANGE, out_of_range
from steelyard.metrics.parse import MetricCall
from steelyard.plan import DELONG_ROWS, Key
from steelyard.tallies.counts import CountsSpec
from steelyard.tallies.scope import HALVES, LEAVE_ONE_OUT
from steelyard.tallies.sorted.curves import SLACK, Curve, SortedView

FEWEST_BLOCKS = 5
NO_SPREAD = "it is the same on every part of the rows, so they show no spread"
_WEIGHTLESS = "Undefined: no label has a true row, or no output varies, so nothing has weight."
_DESIGNS = {
    "jackknife": (LEAVE_ONE_OUT, formulas.jackknife),
    "half-samples": (HALVES, formulas.half_samples),
}


@dataclass
class Estimator:
    """What is worked out on the way, which a paired test reuses. Arrays are (slice, label)."""

    reader: StateReader
    call: MetricCall
    model: str
    breakdown: int

    def _outcome(self, *design: Array, **how: Any) -> MetricValues:
        return self.reader.outcome(self.call, self.model, self.breakdown, *design, **how)

    @lazy
    def outcome(self) -> MetricValues:
        return self._outcome()

    @lazy
    def rows(self) -> Array:
        return self.reader.state.breakdowns[self.breakdown].rows

    @lazy
    def _shown(self) -> tuple[Array, tuple[Any, ...]]:
        return self.reader.places(self.call, self.outcome.values.shape[-1])

    def shown(self, array: Array) -> Array:
        """From (slice, one replicate, any label)."""
        array = array if array.ndim == 3 else array[..., None]
        return np.broadcast_to(array, self.outcome.values.shape)[:, 0, self._shown[0]]

    @lazy
    def value(self) -> Array:
        return self.shown(self.outcome.values)

    @lazy
    def trivial(self) -> Array:
        metric = self.call.metric
        counted = isinstance(self.reader.plan.specs(self.call, self.model)[0], CountsSpec)
        # Pooled, each label's own prevalence already orders the rows, so 0.5 would be wrong.
        pooled = self.call.average == "micro" and isinstance(self.outcome.subject, Curve)
        if not pooled and (metric.trivial or (counted and metric.best)):
            return self._outcome(trivial=True).values
        return np.full((1, 1, 1), np.nan)

    @lazy
    def bounds(self) -> tuple[Array, Array] | None:
        subject = self.outcome.subject
        if not isinstance(subject, SortedView) or not subject.store.approximate:
            return None
        ends = np.stack(
            [
                self.value,
                *(
                    self.shown(self._outcome(bound_side=bound_side).values)
                    for bound_side in (-1, 1)
                ),
            ]
        )
        low, high = ends.min(axis=0), ends.max(axis=0)
        low, high = np.clip(
            [low - SLACK * abs(low), high + SLACK * abs(high)], *self.call.metric.range
        )
        return low, high

    @lazy
    def method(self) -> str | None:
        plan, plain = self.reader.plan, not self.reader.weighted
        if not plan.blocks or self.call.metric.interval not in _DESIGNS:
            return None
        if plain and plan.uses_delong(self.call):
            return "delong"
        if plain and plan.counts_trials(self.call):
            return "exact" if plan.options.method == "exact" else "wilson"
        return self.call.metric.interval

    @lazy
    def trials(self) -> Array:
        assert self.call.metric.trials
        return self.shown(self.call.metric.trials(self.outcome.subject))

    @lazy
    def replicates(self) -> Array:
        return self._outcome(_DESIGNS[self.call.metric.interval][0]).values[..., self._shown[0]]

    def spread_of(self, value: Array, replicates: Array) -> Spread:
        return _DESIGNS[self.call.metric.interval][1](value, replicates, self.rows)

    @lazy
    def placements(self) -> tuple[Array, Array, Array, int]:
        joint = self.reader.view(DELONG_ROWS, self.model, self.breakdown)
        about = joint.columns["is_positive"], joint.columns["slice"], joint.slices
        return formulas.placements(joint.columns["positive_score"], *about), *about

    @lazy
    def too_few(self) -> Array:
        """Why replicates of the blocks say nothing, wherever they do not."""
        n, plan = self.rows.sum(axis=1, keepdims=True), self.reader.plan
        noun = plan.family.noun[1]
        tail = self.call.metric.tail
        reasons = [
            (n < SMALL, f"there are fewer than {SMALL} {noun}"),
            (_blocks(self.rows) < FEWEST_BLOCKS, f"there are too few values of {option('unit')}"),
            (self._rare_blocks() < FEWEST_BLOCKS, "too few rows are of the rarer class"),
            (n * (tail(**self.call.keywords) if tail else 1) < 10, "too few rows lie beyond it"),
        ]
        return first_reason(reasons, self.value.shape)

    def _rare_blocks(self) -> Array:
        """How many blocks hold the rows that a binary metric rests on."""
        subject, spec = self.outcome.subject, self.reader.plan.specs(self.call, self.model)[0]
        if self.call.is_binary and isinstance(subject, Curve):
            return _blocks(subject.store.totals[:, :, 0]).min(axis=-1)
        if self.call.is_binary and isinstance(spec, CountsSpec):
            data = self.reader.state.breakdowns[self.breakdown].tallies[Key(self.model, spec)]
            return _blocks((data["tp"] + data["fp"] + data["fn"])[..., self.reader.positive])
        return np.array(FEWEST_BLOCKS)

    def interval(self, confidence: float) -> tuple[Array, Array, Array]:
        """Its two ends, and why there are none."""
        value, nothing = self.value, np.full(self.value.shape, np.nan)
        if self.method is None:
            return nothing, nothing, first_reason([(True, self.call.metric.interval)], value.shape)
        if self.method in ("wilson", "exact"):
            formula = formulas.wilson if self.method == "wilson" else formulas.clopper_pearson
            low, high = formula(value, self.trials, confidence)
            return (
                low,
                high,
                first_reason([(self.trials == 0, "no rows count towards it")], value.shape),
            )
        if self.method == "delong":
            spread, reason = formulas.delong(value, *self.placements), None
        elif self.too_few.astype(bool).all():
            return nothing, nothing, self.too_few
        else:
            spread, reason = self.spread_of(value, self.replicates), self.too_few
        low, high = (
            spread.interval_within(confidence, *self.call.metric.range)
            if self.method == "jackknife"
            else spread.interval(confidence)
        )
        return low, high, first_reason(flaws(spread), value.shape, reason)

    def cautions(self) -> Array:
        metric, outcome, value = self.call.metric, self.outcome, self.value
        cause = metric.undefined or "its formula divides by zero"
        notes = [note_where(np.isnan(value), f"Undefined: {cause}.")]
        notes.append(
            note_where(
                np.isinf(value), "Infinite: it is too large for a float, or divides by zero."
            )
        )
        fill = self.reader.plan.options.zero_division
        if outcome.replaced is not None and fill == fill:
            text = f"Undefined, as {cause}. {option('zero_division')} makes it {fill:g}."
            notes.append(note_where(self.shown(outcome.replaced), text))
        fill = metric.fill if fill is None else fill
        fate = f"counts {fill:g} in the average" if fill == fill else "is left out"
        if self.call.average == "samples" and outcome.filled is not None:
            notes.append(
                note_where(outcome.filled[:, 0], f"In some rows {cause}. Each such row {fate}.")
            )
        elif outcome.filled is not None and len(self.reader.names) == outcome.filled.shape[-1]:
            named = self._naming(
                outcome.filled, f"It is undefined for {{}}, as {cause}. Each {fate}."
            )
            undefined = self._naming(outcome.filled, f"Undefined for {{}}, as {cause}.")
            notes[0] = np.where(
                np.isnan(value), np.where(undefined.astype(bool), undefined, notes[0]), named
            )
        if self.call.average == "weighted" and outcome.filled is not None:
            weightless = np.isnan(value) & ~outcome.filled[:, 0].any(axis=-1, keepdims=True)
            notes[0] = np.where(weightless, _WEIGHTLESS, notes[0])
        too_extreme = np.isnan(value) & self.shown(out_of_range(outcome.subject))
        notes[0] = np.where(too_extreme, OUT_OF_RANGE, notes[0])
        if outcome.absent is not None:
            notes.append(
                self._naming(outcome.absent, "No row is {}, so the average leaves that out.")
            )
        if metric.caution:
            notes.append(self.shown(metric.caution(outcome.subject, outcome.values, self.trivial)))
        return join_notes(*notes)

    def _naming(self, where: Array, text: str) -> Array:
        notes = np.full((len(where), 1), None, object)
        if (affected := where[:, 0].any(axis=-1)).any():
            patterns, which = np.unique(where[affected, 0], axis=0, return_inverse=True)
            names = np.array(self.reader.names, object)
            texts = [text.replace("{}", listed(names[pattern]), 1) for pattern in patterns]
            notes[affected, 0] = np.array(texts, object)[which.ravel()]
        return notes

    @property
    def heading(
        self,
    ) -> tuple[MetricCall, str, tuple[str, ...], tuple[Slice, ...], tuple[Any, ...], Array]:
        """The fields that every grid starts with."""
        breakdown = self.reader.state.breakdowns[self.breakdown]
        by = self.reader.plan.schema.breakdowns[self.breakdown]
        return self.call, self.model, by, breakdown.slices, self._shown[1], self.rows.sum(axis=1)

    def estimates(self) -> Estimates:
        value, confidence = self.value, self.reader.plan.options.confidence
        note = caution = self.cautions()
        low = high = np.full(value.shape, np.nan)
        if confidence is not None:
            low, high, reason = self.interval(confidence)
            withheld = reason.astype(bool) | ~np.isfinite(value)
            low, high = (
                np.where(withheld, np.nan, np.clip(end, *self.call.metric.range))
                for end in (low, high)
            )
            note = join_notes(caution, np.where(np.isfinite(value), reason, np.array(None)))
        trivial = self.shown(self.trivial)
        return Estimates(
            *self.heading, value, low, high, self.method, note, caution, trivial, self.bounds
        )


def flaws(spread: Spread) -> list[tuple[Array, str]]:
    """Where a standard error makes no interval, and why."""
    return [
        (
            ~np.isfinite(spread.stderr),
            "it is undefined on part of the rows, so it rests on too few",
        ),
        (spread.stderr <= SLACK * abs(spread.value), NO_SPREAD),
    ]


def _blocks(by_block: Array) -> Array:
    return (by_block > 0).sum(axis=1, keepdims=True)


def first_reason(
    reasons: list[tuple[Any, str]], shape: tuple[int, ...], earlier: Array | None = None
) -> Array:
    notes = np.full(shape, None, object) if earlier is None else earlier.copy()
    for where, reason in reasons:
        notes[where & ~notes.astype(bool)] = f"No interval: {reason}."
    return notes
