"""`choose_threshold`: the request, the two passes, and what is said of the choice."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from numbers import Real
from typing import Any, Unpack

from steelyard.api.request import Arguments, Request, request_of
from steelyard.api.requirements import Requirement, requirements_of
from steelyard.api.running import Pass, run
from steelyard.api.sweeping import Sweep
from steelyard.errors import InputError, counted, option, quoted
from steelyard.estimation.conclusions import joined
from steelyard.estimation.findings import Findings, number
from steelyard.estimation.reader import Reader
from steelyard.metrics.costs import Price, cost_calls
from steelyard.metrics.names import Call, parse
from steelyard.plan.options import Metrics
from steelyard.result import ThresholdResult

_ALWAYS = ("precision", "recall", "specificity", "f1", "selection_rate", "confusion_matrix")
Asked = str | Callable[..., Any] | None


def choose_threshold(
    data: Any = None,
    y_true: Any = None,
    *,
    maximize: Asked = None,
    minimize: Asked = None,
    cost_fp: Any = None,
    cost_fn: Any = None,
    require: Iterable[str] | str | None = None,
    metrics: Metrics = None,
    **arguments: Unpack[Arguments],
) -> ThresholdResult:
    """Try every score as the threshold, and return the metrics at the best.

        choose_threshold(y_true=y, y_score=p, maximize="recall", require="precision >= 0.95").threshold

    Give a count-based metric to `maximize` or `minimize`, or the costs of a false positive and a
    false negative: numbers, or a column each. A requirement must hold with `confidence`; None
    takes the plain values. It takes the arguments of `evaluate`.
    """
    request, options = request_of(data, y_true, None, metrics, arguments)
    costed = cost_fp is not None or cost_fn is not None
    if (maximize is not None) + (minimize is not None) + costed != 1 or (cost_fp is None) != (
        cost_fn is None
    ):
        raise InputError(
            f"Say what the threshold is for, in one way: {option('maximize', 'f1')}, or both "
            f"{option('cost_fp')} and {option('cost_fn')}."
        )
    if options.threshold is not None or options.approximate:
        raise InputError(
            f"The sweep is exact and sets the threshold, so it takes neither {option('threshold')} nor {option('approximate')}."
        )
    requirements = requirements_of(require)
    stakes = None
    if costed:
        request, fp = _price(request, "cost_fp", cost_fp)
        request, fn = _price(request, "cost_fn", cost_fn)
        goal, stakes = cost_calls(fp, fn)
    else:
        goal = _of_counts(parse(maximize or minimize or ""))
        if goal.metric.best == ("lowest" if maximize else "highest"):
            right = option("minimize" if maximize else "maximize", goal.spelling)
            raise InputError(f"{goal.spelling} is best at its {goal.metric.best}. Pass {right}.")
    for requirement in requirements:
        _of_counts(requirement.call)
        if requirement.relative:
            raise InputError(
                f"{quoted(requirement.text)}: a threshold is for one model, so there is no baseline."
            )

    by_column = stakes if stakes and stakes.metric.columns else None
    calls = (parse("roc_auc"), *filter(None, [by_column]))
    confidence = options.confidence if requirements else None
    first = run(
        replace(request, by=None), replace(options, calls=calls, confidence=confidence, plots=False)
    )
    if not first.state.breakdowns:
        raise InputError("There are no rows to choose a threshold from.")
    reader = Reader(first.state)
    if len(reader.plan.layout.models) > 1:
        raise InputError("A threshold is for one model. Give one column of scores.")
    sweep = Sweep(reader, goal, maximize is not None, by_column, requirements)
    threshold = sweep.best(confidence)
    if threshold is None:
        findings = run(request, replace(options, calls=calls[:1])).findings()
        return ThresholdResult(
            replace(findings, outcome="failed", conclusion=_none_meets(sweep, findings))
        )

    shown = (goal, *(each.call for each in requirements), *(options.calls or map(parse, _ALWAYS)))
    calls = tuple({call.identity: call for call in reversed(shown)}.values())
    calls = tuple(sorted(calls, key=shown.index))
    second = run(request, replace(options, calls=calls, threshold=threshold))
    findings = _with_curve(second, first).findings()
    same_rows = "These rows also chose the threshold, so the values at it are a little flattering."
    return ThresholdResult(
        replace(
            findings,
            threshold=threshold,
            outcome="passed",
            assumptions=(*findings.assumptions, same_rows),
            conclusion=_chosen(threshold, maximize is not None, requirements, findings),
        )
    )


def _price(request: Request, name: str, price: Any) -> tuple[Request, Price]:
    if isinstance(price, str):
        return request, price
    if isinstance(price, Real):
        if not 0 <= float(price) < math.inf:
            raise InputError(f"{option(name)} must be 0 or more, not {price}.")
        return request, float(price)
    if request.table is not None:
        raise InputError(f"With a table, {option(name)} is a number or a column's name.")
    return replace(request, columns={**(request.columns or {}), name: price}), name


def _of_counts(call: Call) -> Call:
    recipe = call.metric.recipe
    plain = (
        recipe.thresholded
        and not call.metric.table
        and call.keywords.get("weights", "none") == "none"
    )
    if not plain or call.threshold is not None or call.average in ("none", "samples"):
        raise InputError(
            f"{call.spelling} is not one number from the counts at a threshold, as f1, recall "
            "and mcc are, so no threshold can be chosen for it."
        )
    return call


def _with_curve(second: Pass, first: Pass) -> Pass:
    """Lend the first pass's sorted scores to the second's plots."""
    overall, *sliced = second.state.breakdowns
    overall = replace(overall, tallies=first.state.breakdowns[0].tallies | overall.tallies)
    return replace(second, state=replace(second.state, breakdowns=(overall, *sliced)))


def _surely(findings: Findings) -> str:
    return f" with {findings.confidence * 100:g}% confidence" if findings.confidence else ""


def _chosen(
    threshold: float, highest: bool, requirements: list[Requirement], findings: Findings
) -> str:
    goal = findings.estimates[0].at(0)
    text = f"The threshold {threshold!r} gives the {'highest' if highest else 'lowest'} {goal.metric}, {number(goal.value, whole=True)}"
    if requirements:
        text += (
            f", of those that meet {joined(each.text for each in requirements)}{_surely(findings)}"
        )
    return text + "."


def _none_meets(sweep: Sweep, findings: Findings) -> str:
    if not sweep.requirements:
        return f"No threshold can be chosen: {sweep.goal.spelling} is undefined at every one."
    text = f"No threshold meets {joined(each.text for each in sweep.requirements)}{_surely(findings)} on {counted(findings.n, 'row')}."
    if findings.confidence and (plain := sweep.best(None)) is not None:
        text += f" By the plain values {plain!r} would, but new rows would often fall short. More rows may settle it."
    return text
