"""Findings as titled tables of plain text, which the terminal, Markdown and HTML all show."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from steelyard.errors import counted
from steelyard.estimation.conclusions import best_models, joined
from steelyard.estimation.findings import (
    SMALL,
    Check,
    Difference,
    Estimate,
    Findings,
    Grid,
    number,
    slice_name,
)
from steelyard.metrics.tables import ConfusionMatrix
from steelyard.report.records import tables, titled
from steelyard.tallies.counts import Counts

MOST_ROWS = 100
"""Of slices, labels or checks in one table. JSON and CSV hold them all."""
_MOST_COLUMNS = 30
_MOST_NOTES = 20
_ELSEWHERE = "JSON and CSV hold them all."


@dataclass
class Sheet:
    title: str
    header: list[str]
    rows: list[list[str]]
    keys: int = 1
    """How many of the first columns name the row. They are repeated if the table is split."""
    numeric: set[int] = field(default_factory=set)
    footer: list[str] = field(default_factory=list)


def heading(findings: Findings) -> str:
    source = joined(findings.inputs, 3)
    return f"{source + ': ' if source else ''}{counted(findings.n, *findings.noun)}"


def sheets(findings: Findings) -> list[Sheet]:
    found = [checks(findings), overall(findings), gaps(findings), *matrices(findings)]
    for by in dict.fromkeys(grid.by for grid in findings.estimates if grid.by):
        found += [sliced(findings, by), sliced(findings, by, of_differences=True)]
    return [sheet for sheet in found if sheet.rows]


def _level(findings: Findings) -> str:
    return f"{(findings.confidence or 0) * 100:g}% interval"


def _span(entry: Estimate | Difference | Check, *, signed: bool = False) -> str:
    if entry.low is None:
        return ""
    return f"{number(entry.low, signed=signed)} to {number(entry.high, signed=signed)}"


def _whole(grid: Grid) -> bool:
    """Whether its values are counts, rather than shares that happen to be 0 or 1."""
    return grid.call.metric.tally is Counts and grid.call.metric.range[1] > 1


def _name(grid: Grid, place: int) -> str:
    label = grid.labels[place]
    return grid.call.spelling if label is None else f"{grid.call.spelling} [{label}]"


def _pruned(sheet: Sheet) -> Sheet:
    """Without the columns that are empty throughout."""
    kept = [at for at in range(len(sheet.header)) if any(row[at] for row in sheet.rows)]
    rows = [[row[at] for at in kept] for row in sheet.rows]
    numeric = {place for place, at in enumerate(kept) if at in sheet.numeric}
    keys = sum(at < sheet.keys for at in kept)
    return Sheet(sheet.title, [sheet.header[at] for at in kept], rows, keys, numeric, sheet.footer)


def _places(grid: Grid, footer: list[str]) -> range:
    if len(grid.labels) > MOST_ROWS:
        footer.append(f"{grid.call.spelling} has {len(grid.labels):,} labels. {_ELSEWHERE}")
    return range(min(len(grid.labels), MOST_ROWS))


def overall(findings: Findings) -> Sheet:
    several, rows, footer = len(findings.models) > 1, [], []  # type: ignore[var-annotated]
    for call in findings.calls:
        grids = [grid for grid in findings.estimates if grid.call is call and not grid.by]
        for place in _places(grids[0], footer) if grids else ():
            whole, estimates = _whole(grids[0]), [grid.at(0, place) for grid in grids]
            first = estimates[0]
            trivial = "" if first.trivial is None else number(first.trivial, whole=whole)
            if several:
                best = best_models(grids, 0, place)
                cells = [_cell(each, whole, 4) + " *" * (each.model in best) for each in estimates]
            else:
                bounds = " to ".join(f"{end:.6g}" for end in first.bounds or ())
                cells = [number(first.value, whole=whole), _span(first), bounds, first.method or ""]
            rows.append([_name(grids[0], place), *cells, trivial])
    if several:
        methods = joined(dict.fromkeys(grid.method for grid in findings.estimates if grid.method))
        footer.append(
            "* The best value."
            + f" Brackets hold the {_level(findings)} ({methods})." * bool(methods)
        )
        header = ["metric", f"{findings.models[0]} (baseline)", *findings.models[1:], "trivial"]
        return _pruned(Sheet("", header, rows, 1, {len(header) - 1}, footer))
    if any(row[-1] for row in rows):
        footer.append(
            "trivial: what always predicting the majority class, the prevalence or the mean scores."
        )
    header = ["metric", "value", _level(findings), "bounds", "method", "trivial"]
    return _pruned(Sheet("", header, rows, 1, {1, 5}, footer))


def _cell(entry: Estimate | Difference, whole: bool, digits: int = 3) -> str:
    signed = isinstance(entry, Difference)
    value, low, high = (
        number(each, digits=digits, signed=signed, whole=whole)
        for each in (entry.value, entry.low, entry.high)
    )
    return value if entry.low is None else f"{value} [{low}, {high}]"


def _p(value: float | None) -> str:
    return (
        ""
        if value is None
        else f"{value:.3f}"
        if value >= 0.001
        else f"{value:.0e}"
        if value > 1e-99
        else "<1e-99"
    )


def gaps(findings: Findings) -> Sheet:
    rows, footer = [], []  # type: ignore[var-annotated]
    for model in findings.models[1:]:
        for grid in (grid for grid in findings.differences if grid.model == model and not grid.by):
            for place in _places(grid, footer):
                gap = grid.at(0, place)
                value = number(gap.value, signed=True, whole=_whole(grid))
                verdict = gap.verdict if findings.confidence else ""
                rows.append(
                    [
                        model * (len(findings.models) > 2),
                        _name(grid, place),
                        value,
                        _span(gap, signed=True),
                        _p(gap.p),
                        _p(gap.p_adjusted),
                        gap.method or "",
                        verdict,
                    ]
                )
    header = ["model", "metric", "difference", _level(findings), "p", "Holm p", "method", "verdict"]
    subject = findings.models[1] if len(findings.models) == 2 else "Each model"
    return _pruned(
        Sheet(f"{subject} minus {findings.models[0]}", header, rows, 2, {2, 4, 5}, footer)
    )


def sliced(
    findings: Findings,
    by: tuple[str, ...],
    *,
    of_differences: bool = False,
    order: list[int] | None = None,
) -> Sheet:
    """A row for each slice and model, in the `order` given or else their own."""
    grids = [
        grid
        for grid in (findings.differences if of_differences else findings.estimates)
        if grid.by == by
    ]
    if not grids:
        return Sheet("", [], [])
    first, models = grids[0], list(dict.fromkeys(grid.model for grid in grids))
    indexes = order or list(range(len(first.slices)))
    footer = []
    if len(indexes) > MOST_ROWS:
        largest = set(
            indexes[:MOST_ROWS]
            if order
            else sorted(indexes, key=lambda at: -first.n[at])[:MOST_ROWS]
        )
        which = "first" if order else "largest"
        footer.append(f"These are the {MOST_ROWS} {which} of {len(indexes):,} slices. {_ELSEWHERE}")
        indexes = [index for index in indexes if index in largest]

    def columns(model: str) -> list[tuple[Grid, int]]:
        own = (
            (grid, place)
            for grid in grids
            if grid.model == model
            for place in range(len(grid.labels))
        )
        return list(islice(own, _MOST_COLUMNS))

    rows = []
    for index in indexes:
        names = [
            "(missing)" if value is None else str(value) or '""' for value in first.slices[index]
        ]
        size = f"{first.n[index]:,}" + " (small)" * bool(first.n[index] < SMALL)
        for model in models:
            entries = [(grid.at(index, place), _whole(grid)) for grid, place in columns(model)]  # type: ignore[attr-defined]
            cells = [_cell(entry, whole) + _mark(entry) for entry, whole in entries]
            rows.append([*names, size, model * (len(models) > 1), *cells])
    if sum(len(grid.labels) for grid in grids) > _MOST_COLUMNS * len(models):
        footer.append(f"These are the first {_MOST_COLUMNS} columns. {_ELSEWHERE}")
    header = [*by, "n", "model", *(_name(grid, place) for grid, place in columns(models[0]))]
    title = f"{'Differences from ' + findings.models[0] + ', by' if of_differences else 'By'} {' and '.join(by)}"
    return _pruned(Sheet(title, header, rows, len(by) + 2, {len(by)}, footer))


def _mark(entry: Estimate | Difference) -> str:
    return (
        f" {entry.verdict}"
        if isinstance(entry, Difference) and entry.verdict != "inconclusive"
        else ""
    )


def checks(findings: Findings) -> Sheet:
    urgent = sorted(
        findings.checks, key=lambda check: ("failed", "inconclusive", "passed").index(check.outcome)
    )
    shown = findings.checks if len(urgent) <= MOST_ROWS else urgent[:MOST_ROWS]
    rows = [
        [
            check.requirement + ("" if check.label is None else f" [{check.label}]"),
            check.model * (len(findings.models) > 1),
            slice_name(check.slice) or "all" * any(each.slice for each in shown),
            check.outcome,
            number(check.value, signed="baseline" in check.requirement),
            _span(check, signed="baseline" in check.requirement),
            f"about {check.rows_needed:,}" if check.rows_needed else "",
            check.note or "",
        ]
        for check in shown
    ]
    header = [
        "requirement",
        "model",
        "slice",
        "outcome",
        "value",
        _level(findings),
        f"{findings.noun[1]} to settle it",
        "note",
    ]
    footer = ["Against the baseline, the value is the difference."] * any(
        "baseline" in check.requirement for check in shown
    )
    footer += [f"These are the {MOST_ROWS} most urgent of {len(urgent):,} checks. {_ELSEWHERE}"] * (
        len(urgent) > MOST_ROWS
    )
    return _pruned(Sheet("Requirements", header, rows, 3, {4, 6}, footer))


def matrices(findings: Findings) -> Iterator[Sheet]:
    found = tables(findings)
    for metric, model, where, label, table in found[:MOST_ROWS]:
        about = (
            [model] * (len(findings.models) > 1)
            + [slice_name(where)] * bool(where)
            + [str(label)] * (label is not None)
        )
        title = metric + (f" [{', '.join(about)}]" if about else "")
        if not isinstance(table, ConfusionMatrix):
            columns = table.to_dict()
            size = len(next(iter(columns.values())))
            kept = sorted({round(step * (size - 1) / 19) for step in range(20)}) if size else []
            rows = [[number(values[at]) for values in columns.values()] for at in kept]
            footer = [f"These are 20 of {size:,} points. {_ELSEWHERE}"] * (size > 20)
            yield Sheet(title, list(columns), rows, 0, set(range(len(columns))), footer)
            continue
        labels = [str(each) for each in table.labels[:MOST_ROWS]]
        header = (
            ["label", "tn", "fp", "fn", "tp"]
            if table.counts.ndim == 3
            else ["true \\ predicted", *labels]
        )
        counts = table.counts.reshape(len(table.labels), -1)[:MOST_ROWS, :MOST_ROWS].tolist()
        rows = [
            [name, *(number(float(count), whole=True) for count in row)]
            for name, row in zip(labels, counts, strict=True)
        ]
        footer = [
            f"These are the first {MOST_ROWS} of {len(table.labels):,} labels. {_ELSEWHERE}"
        ] * (len(table.labels) > MOST_ROWS)
        yield Sheet(title, header, rows, 1, set(range(1, len(header))), footer)


def notes(findings: Findings) -> list[str]:
    """The warnings about the data, then each note once, after the values that it is about."""
    about: dict[tuple[bool, str], tuple[dict[str, None], dict[str, None]]] = {}
    for grid in (*findings.estimates, *findings.differences):
        kind = " difference" * hasattr(grid, "baseline")
        for index, place in zip(*grid.note.nonzero(), strict=True):
            values, slices = about.setdefault((bool(grid.by), grid.note[index, place]), ({}, {}))
            values[(_name(grid, place) if grid.by else titled(grid, findings, place)) + kind] = None
            slices[slice_name(grid.named(index))] = None
    lines = [
        f"{joined(values, 4)}{' where ' + joined(slices, 3) if in_slices else ''}: {note}"
        for (in_slices, note), (values, slices) in sorted(
            about.items(), key=lambda item: item[0][0]
        )
    ]
    if len(lines) > _MOST_NOTES:
        lines[_MOST_NOTES:] = [f"There are {len(lines) - _MOST_NOTES:,} more notes. {_ELSEWHERE}"]
    return [*findings.warnings, *lines]
