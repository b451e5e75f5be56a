"""`gate`: whether a model meets its requirements, beyond doubt."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, Unpack

from steelyard.api.request import Arguments, request_of
from steelyard.api.requirements import Requirement, requirements_of
from steelyard.api.running import run
from steelyard.errors import InputError, counted, option, quoted
from steelyard.estimation.conclusions import joined
from steelyard.estimation.findings import Check, Findings, slice_name
from steelyard.plan.options import Metrics
from steelyard.result import GateResult


def gate(
    data: Any = None,
    y_true: Any = None,
    y_pred: Any = None,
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
    if not (requirements := requirements_of(require)):
        raise InputError(f"A gate needs a requirement, such as {option('require', 'f1 >= 0.8')}.")
    request, options = request_of(data, y_true, y_pred, metrics, arguments)
    calls = {
        call.spelling: call for call in (*(each.call for each in requirements), *options.calls)
    }
    options = replace(options, calls=tuple(calls.values()))
    findings = run(replace(request, apart=True), options).findings()
    checks = tuple(check for each in requirements for check in _checks(each, findings))
    outcomes = {check.outcome for check in checks}
    outcome = next(each for each in ("failed", "inconclusive", "passed") if each in outcomes)
    findings = replace(findings, checks=checks, outcome=outcome)
    return GateResult(replace(findings, conclusion=_conclusion(findings)))


def _checks(requirement: Requirement, findings: Findings) -> Iterator[Check]:
    if requirement.relative and findings.n and len(findings.models) < 2:
        raise InputError(
            f"{quoted(requirement.text)} needs a baseline: give two models, the baseline first."
        )
    own = [grid for grid in findings.estimates if grid.call.spelling == requirement.call.spelling]
    slack = {(grid.model, grid.by): grid.bounds[1] - grid.bounds[0] for grid in own if grid.bounds}
    grids: list[Any] = findings.differences if requirement.relative and findings.n else own
    for grid in grids:
        if grid.call.spelling != requirement.call.spelling or grid.model not in (
            findings.models[1:] or findings.models
        ):
            continue
        # An approximate value may lie anywhere within its bounds.
        models = (grid.model, findings.models[0])[: 1 + requirement.relative]
        for at in grid.places():
            doubt = sum(float(slack[model, grid.by][at]) for model in models) if slack else 0.0
            yield _check(requirement, grid.at(*at), doubt, plain=findings.confidence is None)


def _check(requirement: Requirement, entry: Any, doubt: float, *, plain: bool) -> Check:
    value, needed, note = entry.value, None, None
    low, high = (value, value) if plain else (entry.low, entry.high)
    if math.isnan(value):
        outcome, note = "failed", entry.note
    elif low is None:
        outcome, note = "inconclusive", entry.note
    else:
        worse, better = requirement.ends(low - doubt, high + doubt)
        outcome = (
            "passed"
            if requirement.holds(worse)
            else "inconclusive"
            if requirement.holds(better)
            else "failed"
        )
        if outcome == "inconclusive" and abs(value - requirement.limit) > doubt:
            # An interval narrows with the root of the rows.
            reach = abs((low if value > requirement.limit else high) - value)
            rows = entry.n * (reach / (abs(value - requirement.limit) - doubt)) ** 2
            step = 10 ** max(math.floor(math.log10(max(rows, 1))) - 1, 0)
            needed = max(math.ceil(rows / step) * step, entry.n + 1)
        elif outcome == "inconclusive":
            note = "The value is at the limit, so more rows may never settle it."
    return Check(
        requirement.text,
        entry.model,
        entry.slice,
        entry.label,
        value,
        entry.low,
        entry.high,
        outcome,
        needed,
        note,
    )


def _conclusion(findings: Findings) -> str:
    if findings.outcome == "passed":
        how = (
            f"with {findings.confidence * 100:g}% confidence"
            if findings.confidence
            else "on the plain values"
        )
        sliced = ", in every slice" * any(check.slice for check in findings.checks)
        return f"Passed: every requirement is met {how}{sliced}."
    deciding = [check for check in findings.checks if check.outcome == findings.outcome]
    named = joined(
        dict.fromkeys(
            check.requirement
            + f" for {check.model}" * (len(findings.models) > 2)
            + f" where {slice_name(check.slice)}" * bool(check.slice)
            for check in deciding
        ),
        3,
    )
    if findings.outcome == "failed":
        return f"Failed: {named}."
    text = f"Inconclusive: {counted(findings.n, *findings.noun)} cannot settle {named}."
    if all(check.rows_needed for check in deciding):
        sizes = {
            tuple(grid.named(at).items()): grid.n[at]
            for grid in findings.estimates
            for at in range(len(grid.slices))
        }
        most = max(
            (check.rows_needed or 0) * findings.n / sizes[tuple(check.slice.items())]
            for check in deciding
        )
        text += f" About {float(f'{most:.3g}'):,.0f} {findings.noun[1]} in all would, if the values held."
    return text
