"""A model against the baseline on the same rows: paired intervals, tests and verdicts."""

from __future__ import annotations

import numpy as np

from steelyard._typing import Array
from steelyard.estimation.estimator import Estimator, first_reason, flaws
from steelyard.estimation.intervals import formulas
from steelyard.estimation.summaries import Differences
from steelyard.metrics.arithmetic import join_notes, note_where


def differences(own: Estimator, baseline: Estimator) -> Differences:
    value, confidence = own.value - baseline.value, own.reader.plan.options.confidence
    nothing = np.full(value.shape, np.nan)
    low, high, p, method, reason = nothing, nothing, nothing, None, first_reason([], value.shape)
    if confidence is not None:
        low, high, p, method, reason = _tested(own, baseline, value, confidence)
        withheld = reason.astype(bool) | ~np.isfinite(value)
        least, most = own.call.metric.range
        low, high = (
            np.where(withheld, np.nan, np.clip(end, least - most, most - least))
            for end in (low, high)
        )
        p = np.where(withheld, np.nan, p)
    caution = note_where(np.isnan(value), "Undefined for one of the two models.")
    leaning, why_not = _leaning(own, baseline, low, high)
    note = join_notes(caution, np.where(np.isnan(value), np.array(None), reason), why_not)
    note = join_notes(
        note, note_where((low == 0) & (high == 0), "The two score alike on every part of the rows.")
    )
    verdict = np.full(value.shape, "inconclusive", object)
    return Differences(
        *own.heading,
        value,
        low,
        high,
        method,
        note,
        caution,
        baseline.model,
        p,
        nothing,
        leaning,
        verdict,
    )


def _tested(
    own: Estimator, baseline: Estimator, value: Array, confidence: float
) -> tuple[Array, Array, Array, str | None, Array]:
    nothing, method = np.full(value.shape, np.nan), own.call.metric.interval
    if own.method is None:
        return nothing, nothing, nothing, None, first_reason([(True, method)], value.shape)
    if not own.reader.weighted and own.reader.plan.uses_mcnemar(own.call):
        both = own.shown(own.reader.outcome(own.call, own.model, own.breakdown, joint=True).values)
        one, other = (np.round(abs(side.value - both) * own.trials) for side in (own, baseline))
        # For a rate of errors the joint model errs where either does, which swaps the two.
        swapped = (one - other) * value < 0
        gained, lost = np.where(swapped, other, one), np.where(swapped, one, other)
        reason = first_reason([(own.trials == 0, "no rows count towards it")], value.shape)
        return *formulas.mcnemar(gained, lost, own.trials, confidence), "mcnemar", reason
    if own.method == "delong":
        placed = own.placements[0] - baseline.placements[0]
        spread, method = formulas.delong(value, placed, *own.placements[1:]), "delong"
        reason = first_reason([], value.shape)
    else:
        reason = np.where(own.too_few.astype(bool), own.too_few, baseline.too_few)
        if reason.astype(bool).all():
            return nothing, nothing, nothing, method, reason
        spread = own.spread_of(value, own.replicates - baseline.replicates)
    # Two models that never differ are a finding, not a lack of one.
    alike = (value == 0) & (spread.stderr == 0)
    reasons = [(where & ~alike, why) for where, why in flaws(spread)]
    low, high = spread.interval(confidence)
    return low, high, spread.p(), method, first_reason(reasons, value.shape, reason)


def _leaning(own: Estimator, baseline: Estimator, low: Array, high: Array) -> tuple[Array, Array]:
    """Which side each interval favours, and why one that excludes zero favours neither."""
    side = (low > 0).astype(int) - (high < 0)
    best, confidence = own.call.metric.best, own.reader.plan.options.confidence
    towards: Array | int = {"highest": 1, "lowest": -1}.get(best or "", 0)
    why = "It differs, but neither direction is better."
    if best == "zero" and confidence and side.any():
        # Of two values, the lower is nearer to zero just when their sum is positive.
        total = own.value + baseline.value
        least, most = own.spread_of(total, own.replicates + baseline.replicates).interval(
            confidence
        )
        towards, why = (
            (most < 0).astype(int) - (least > 0),
            "It differs, but neither is surely nearer to 0.",
        )
    if own.bounds and baseline.bounds:
        apart = (own.bounds[0] > baseline.bounds[1]) | (own.bounds[1] < baseline.bounds[0])
        towards, why = towards * apart, "The approximate values' bounds overlap."
    return side * towards, note_where((side != 0) & (side * towards == 0), why)


def judge(grids: list[Differences], confidence: float) -> None:
    """Adjust a family of differences for their number, and give each its verdict."""
    adjusted = formulas.holm(np.concatenate([grid.p.ravel() for grid in grids]))
    tests, level = int(np.count_nonzero(~np.isnan(adjusted))), 1 - confidence
    ends = np.cumsum([grid.p.size for grid in grids])[:-1]
    for grid, own in zip(grids, np.split(adjusted, ends), strict=True):
        grid.p_adjusted = own.reshape(grid.p.shape)
        sure, alone = grid.p_adjusted < level, grid.p < level
        excludes = (grid.low > 0) | (grid.high < 0)
        grid.verdict[sure & (grid.leaning > 0)] = "better"
        grid.verdict[sure & (grid.leaning < 0)] = "worse"
        grid.note = join_notes(
            grid.note,
            note_where(
                alone & ~sure,
                f"Alone it would stand out, but among {tests:,} comparisons it may be chance.",
            ),
            note_where(
                excludes != alone,
                "It is on the edge: the exact test and the interval disagree, so it stays open.",
            ),
        )
