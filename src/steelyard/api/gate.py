"""`gate`: whether a model meets its requirements, beyond doubt."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Unpack

from steelyard.api.arguments import Arguments, parse_request
from steelyard.api.requirements import Requirement, parse_requirements
from steelyard.api.result import GateResult
from steelyard.api.run import run
from steelyard.api.zero_error_bounds import with_zero_error_bounds
from steelyard.errors import InputError, counted, option, quoted
from steelyard.estimation.conclusions import join_words
from steelyard.estimation.summaries import (
    Check,
    Difference,
    Differences,
    Estimate,
    Estimates,
    Summary,
    slice_name,
)
from steelyard.metrics.recipes import Largest
from steelyard.plan.options import Metrics

_WIDEST = 1e4
"""An interval that reaches this many times as far as the limit would take 10⁸ times the rows."""
_AT_THE_LIMIT = "The value is at the limit, so more rows may never settle it."
_TOO_APPROXIMATE = "The limit is as near as the approximate value's bounds are wide."


def gate(
    data: object = None,
    y_true: object = None,
    y_pred: object = None,
    *,
    require: Iterable[str] | str,
    metrics: Metrics = None,
    **arguments: Unpack[Arguments],
) -> GateResult:
    """Check requirements such as "f1 >= 0.8" or "mae <= baseline + 0.05", in every slice.

    The outcome is "passed" when every whole interval meets its requirement, "failed" when one
    lies wholly on the wrong side or a value is undefined, and otherwise "inconclusive". Of
    several models, all but the baseline are checked. It takes the arguments of `compare`.
    """
    if not (requirements := parse_requirements(require)):
        raise InputError(f"A gate needs a requirement, such as {option('require', 'f1 >= 0.8')}.")
    request, options = parse_request(data, y_true, y_pred, metrics, arguments)
    calls = {
        call.spelling: call for call in (*(each.call for each in requirements), *options.calls)
    }
    options = replace(options, calls=tuple(calls.values()))
    summary = run(replace(request, apart=True), options).summary()
    checks = tuple(check for each in requirements for check in _checks(each, summary))
    outcomes = {check.outcome for check in checks}
    outcome = next(each for each in ("failed", "inconclusive", "passed") if each in outcomes)
    summary = replace(summary, checks=checks, outcome=outcome)
    return GateResult(replace(summary, conclusion=_conclusion(summary)))


def _checks(requirement: Requirement, summary: Summary) -> Iterator[Check]:
    relative, spelling = requirement.relative and summary.n > 0, requirement.call.spelling
    if relative and len(summary.models) < 2:
        raise InputError(
            f"{quoted(requirement.text)} needs a baseline: give two models, the baseline first."
        )
    own = {
        (grid.model, grid.by): grid for grid in summary.estimates if grid.call.spelling == spelling
    }
    grids: Iterable[Estimates | Differences] = summary.differences if relative else own.values()
    checked = summary.models[1:] or summary.models
    for grid in grids:
        if grid.call.spelling != spelling or grid.model not in checked:
            continue
        if isinstance(grid, Estimates) and summary.reader:
            grid = with_zero_error_bounds(grid, summary.reader)
        terms = [own[model, grid.by] for model in (grid.model, *summary.models[:relative])]
        for at in grid.places():
            # An approximate value may lie anywhere within its bounds.
            doubt = sum(each.bounds[1][at] - each.bounds[0][at] for each in terms if each.bounds)
            scale = max(abs(each.value[at]) for each in terms)
            yield _check(requirement, grid.at(*at), float(doubt), scale, summary.confidence)


def _check(
    requirement: Requirement,
    entry: Estimate | Difference,
    doubt: float,
    scale: float,
    confidence: float | None,
) -> Check:
    value, needed, note = entry.value, None, entry.note
    if isinstance(entry, Difference) and entry.low is not None:
        # What is said of the test against zero is beside the point here.
        note = None
    low, high = (value, value) if confidence is None else (entry.low, entry.high)
    if not math.isfinite(value):
        outcome = _without_a_number(requirement, value, confidence)
    elif low is None or high is None:
        # More rows can only raise a greatest value.
        greatest = requirement.call.metric.tally is Largest and not requirement.relative
        beyond = greatest and not (requirement.holds(value, scale) or requirement.holds(math.inf))
        outcome = "failed" if beyond else "inconclusive"
    else:
        worse, better = requirement.ends(low - doubt, high + doubt)
        if requirement.holds(worse, scale):
            outcome = "passed"
        elif not requirement.holds(better, scale):
            outcome = "failed"
        else:
            outcome = "inconclusive"
            # With more rows an interval grows symmetric, so its short side is no guide.
            reach = max(
                value - low if value > requirement.limit else high - value, (high - low) / 2
            )
            needed = _rows_needed(entry.n, reach, abs(value - requirement.limit) - doubt)
            note = note if needed else _TOO_APPROXIMATE if doubt else _AT_THE_LIMIT
    about = requirement.text, entry.model, entry.slice, entry.label
    return Check(*about, value, entry.low, entry.high, outcome, needed, note)


def _without_a_number(requirement: Requirement, value: float, confidence: float | None) -> str:
    """An infinite value has no interval, so it passes only as a plain value."""
    if not requirement.holds(value):
        return "failed"
    return "passed" if confidence is None else "inconclusive"


def _rows_needed(rows: int, reach: float, margin: float) -> int | None:
    """How many rows would shrink the interval's reach to the margin: it goes with their root."""
    if margin * _WIDEST <= reach:
        return None
    return max(_rounded_up(rows * (reach / margin) ** 2), rows + 1)


def _rounded_up(rows: float) -> int:
    step = 10 ** max(len(str(int(rows))) - 2, 0)
    return math.ceil(rows / step) * step


def _named(check: Check, summary: Summary) -> str:
    return (
        check.requirement
        + f" for the label {check.label}" * (check.label is not None)
        + f" for {check.model}" * (len(summary.models) > 2)
        + f" where {slice_name(check.slice)}" * bool(check.slice)
    )


def _conclusion(summary: Summary) -> str:
    if summary.outcome == "passed":
        level = summary.confidence
        how = f"with {level * 100:g}% confidence" if level else "on the plain values"
        sliced = ", in every slice" * any(check.slice for check in summary.checks)
        return f"Passed: every requirement is met {how}{sliced}."
    deciding = [check for check in summary.checks if check.outcome == summary.outcome]
    named = join_words((_named(check, summary) for check in deciding), 3)
    if summary.outcome == "failed":
        return f"Failed: {named}."
    text = f"Inconclusive: {counted(summary.n, *summary.noun)} cannot settle {named}."
    if summary.confidence and any(check.low is None for check in deciding):
        return (
            f"{text} A value with no interval cannot pass or fail: its note says why, and "
            f"{option('confidence', None)} compares plain values."
        )
    if not all(check.rows_needed for check in deciding):
        return text
    one_of_each = {grid.by: grid for grid in summary.estimates}.values()
    sizes = {
        (grid.by, values): size
        for grid in one_of_each
        for values, size in zip(grid.slices, grid.n.tolist(), strict=True)
    }
    growth = max(
        (check.rows_needed or 0) / sizes[tuple(check.slice), tuple(check.slice.values())]
        for check in deciding
    )
    most = _rounded_up(round(growth * summary.n))
    return f"{text} About {counted(most, *summary.noun)} in all would, if the values held."
