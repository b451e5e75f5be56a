"""The findings in a sentence or two."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import numpy as np

from steelyard._typing import Array
from steelyard.errors import counted
from steelyard.estimation.rounding import number, written
from steelyard.estimation.summaries import Differences, Estimates, Findings, slice_name

_HEADLINES = ("roc_auc", "f1", "ndcg", "rmse")


def conclusion(findings: Findings) -> str:
    if not findings.n:
        return "There are no rows yet."
    return _of_models(findings) if findings.differences else _of_one(findings)


def joined(words: Iterable[str], most: int = 5, last: str = "and") -> str:
    words = list(words)
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1} more"]
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def _rows(findings: Findings) -> str:
    return counted(findings.n, *findings.noun)


def headline(findings: Findings) -> Estimates | None:
    """The value on all rows to lead with: the first that was named, or the task's usual one."""
    overall = [grid for grid in findings.estimates if not grid.by and grid.labels == (None,)]
    usual = [grid for name in _HEADLINES for grid in overall if grid.call.metric.name == name]
    named = findings.reader and findings.reader.plan.options.calls
    return next(iter(overall if named or not usual else usual), None)


def _of_one(findings: Findings) -> str:
    if not (grid := headline(findings)):
        return f"Evaluated {_rows(findings)}."
    estimate = grid.at(0)
    value, *ends = written(estimate.value, estimate.low, estimate.high, digits=3)
    text = f"On {_rows(findings)}, {estimate.metric} is {value}"
    if ends and findings.confidence:
        text += f" ({findings.confidence * 100:g}% interval {' to '.join(ends)})"
    if estimate.trivial is not None:
        text += f", where a trivial predictor scores {number(estimate.trivial, digits=3)}"
    return f"{text}.{_weakest(findings, grid)}"


def _weakest(findings: Findings, overall: Estimates) -> str:
    sign = {"highest": 1, "lowest": -1}.get(overall.call.metric.best or "")
    worst = None
    for grid in findings.estimates:
        if sign and grid.by and grid.call == overall.call and len(grid.slices) > 1:
            values = np.where(
                np.isnan(grid.low) & bool(findings.confidence), np.nan, sign * grid.value
            )[:, 0]
            if not np.isnan(values).all() and (
                worst is None or np.nanmin(values) < sign * worst.value
            ):
                worst = grid.at(int(np.nanargmin(values)))
    return (
        f" It is weakest where {slice_name(worst.slice)}: {number(worst.value, digits=3)}."
        if worst
        else ""
    )


def _title(grid: Differences, place: int) -> str:
    label = grid.labels[place]
    return grid.call.spelling + ("" if label is None else f" for {label}")


def _titles(grids: list[Differences], where: Callable[[Differences], Array]) -> list[str]:
    """Of the differences on all rows."""
    return [
        _title(grid, place)
        for grid in grids
        if not grid.by
        for place in np.flatnonzero(where(grid)[0]).tolist()
    ]


def _of_models(findings: Findings) -> str:
    baseline, sentences, open_models = findings.models[0], [], []
    level = 1 - (findings.confidence or 1)
    for model in findings.models[1:]:
        grids = [grid for grid in findings.differences if grid.model == model]
        better = _titles(grids, lambda grid: grid.verdict == "better")
        worse = _titles(grids, lambda grid: grid.verdict == "worse")
        differs = _titles(
            grids, lambda grid: (grid.p_adjusted < level) & (grid.low * grid.high > 0)
        )
        if better and worse:
            sentences.append(
                f"The winner depends on the metric: {model} is better than {baseline} on "
                f"{joined(better)}, but worse on {joined(worse)}."
            )
        elif better or worse:
            side = "better" if better else "worse"
            sentences.append(f"{model} is {side} than {baseline} on {joined(better or worse)}.")
        elif differs:
            sentences.append(
                f"{model} differs from {baseline} on {joined(differs)}, "
                "but neither is surely better."
            )
        else:
            open_models.append(model)
        sentences.append(_against_the_grain(grids, model, bool(better), bool(worse)))
    if open_models:
        sentences.insert(0, _unsettled(findings, open_models))
    if open_models or len(findings.models) > 2:
        sentences.append(_leaders(findings))
    return " ".join(filter(None, sentences))


def _unsettled(findings: Findings, models: list[str]) -> str:
    if findings.confidence is None:
        return "With no intervals, these are plain values: any difference may be chance."
    subject = joined(models, last="or")
    return f"{_rows(findings)} cannot settle whether {subject} differs from {findings.models[0]}."


def _against_the_grain(grids: list[Differences], model: str, better: bool, worse: bool) -> str:
    verdict = "better" if worse and not better else "worse"
    found = [
        (slice_name(grid.named(index)), _title(grid, place))
        for grid in grids
        if grid.by
        for index, place in zip(*np.nonzero(grid.verdict == verdict), strict=True)
    ]
    if not found:
        return ""
    where = joined((f"where {name}" for name in dict(found)), 3)
    what = joined(dict.fromkeys(title for _, title in found), 3)
    start = f"But {model}"
    if better != worse:
        start = f"Although {model} {'wins' if better else 'loses'} overall, it"
    does = "wins" if verdict == "better" else "loses"
    return f"{start} {does} on a slice: it is {verdict} on {what} {where}."


def best_models(grids: list[Estimates], index: int = 0, place: int = 0) -> list[str]:
    """Of one metric's grids, the models with the best value. None, if all are alike."""
    best = grids[0].call.metric.best
    values = np.array([grid.value[index, place] for grid in grids])
    merit = {"highest": values, "lowest": -values, "zero": -abs(values)}.get(best or "")
    if merit is None or np.isnan(merit).all():
        return []
    top = np.isclose(merit, np.nanmax(merit), rtol=1e-12, atol=0)
    return (
        [] if top.all() else [grid.model for grid, leads in zip(grids, top, strict=True) if leads]
    )


def _leaders(findings: Findings) -> str:
    led: dict[tuple[str, ...], list[str]] = {}
    for call in findings.calls:
        grids = [grid for grid in findings.estimates if grid.call == call and not grid.by]
        if grids and grids[0].labels == (None,) and (best := best_models(grids)):
            led.setdefault(tuple(best), []).append(call.spelling)
    parts = [
        f"{joined(models)} {'leads' if len(models) == 1 else 'tie'} on {joined(names)}"
        for models, names in led.items()
    ]
    outright = [models for models in led if len(models) == 1]
    start = (
        "By the plain values the winner depends on the metric: "
        if len(outright) > 1
        else "By the plain values, "
    )
    return f"{start}{'; '.join(parts)}." if parts else ""
