"""Findings for programs: a dict for JSON, columns for frames and CSV, and flat floats."""

from __future__ import annotations

import csv
import io
import math
import re
from dataclasses import is_dataclass
from typing import Any

from steelyard.estimation.summaries import Grid, Summary, slice_name
from steelyard.metrics.tables import ConfusionMatrix

SCHEMA = 1
# Where the decimal mark is a comma, a spreadsheet also starts a cell after each semicolon.
_FORMULA = re.compile(r'(^|;)(?=[\s"]*[-=+@＝＋－＠])')


def for_json(value: Any) -> Any:
    """JSON has neither NaN nor infinity."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, list | tuple):
        return [for_json(item) for item in value]
    if is_dataclass(value):
        return for_json(vars(value))
    if isinstance(value, dict):
        return {key: for_json(item) for key, item in value.items()}
    return value


def _entries(grids: list[Any]) -> list[dict[str, Any]]:
    return [vars(grid.at(*at)) for grid in grids for at in grid.places()]


def titled(grid: Grid, summary: Summary, place: int = 0) -> str:
    """A value's name, with its label and model where there are several."""
    label = grid.labels[place]
    parts = [] if label is None else [str(label)]
    parts += [grid.model] * (len(summary.models) > 1)
    return grid.call.spelling + (f" [{', '.join(parts)}]" if parts else "")


def warnings(summary: Summary) -> list[str]:
    """About the data, and about the values on all rows."""
    cautions = [
        f"{titled(grid, summary, place)}: {caution}"
        for grid in summary.estimates
        if not grid.by
        for place, caution in enumerate(grid.caution[0])
        if caution
    ]
    return [*summary.warnings, *cautions]


def tables(summary: Summary) -> list[tuple[str, str, dict[str, Any], Any, Any]]:
    """Each matrix or curve that was asked for, after its metric, model, slice and label."""
    reader, found = summary.reader, []
    for call in (call for call in summary.calls if call.metric.table):
        for at, by in enumerate(reader.plan.schema.breakdowns if reader else ()):
            assert reader
            for index, values in enumerate(reader.state.breakdowns[at].slices):
                for model in summary.models:
                    table = reader.table(call, model, at, index)
                    by_label = table if isinstance(table, dict) else {None: table}
                    where = dict(zip(by, values, strict=True))
                    found += [
                        (call.spelling, model, where, label, each)
                        for label, each in by_label.items()
                    ]
    if reader:
        reader.forget()
    return found


def as_dict(summary: Summary) -> dict[str, Any]:
    whole: dict[str, Any] = {
        "schema": SCHEMA,
        "task": summary.task,
        "confidence": summary.confidence,
        "conclusion": summary.conclusion,
        "estimates": _entries(summary.estimates),
        "differences": _entries(summary.differences),
        "tables": [
            {"metric": metric, "model": model, "slice": where, "label": label, **table.to_dict()}
            for metric, model, where, label, table in tables(summary)
        ],
        "assumptions": [*summary.assumptions, *summary.warnings],
        "warnings": warnings(summary),
    }
    if summary.checks:
        whole |= {"outcome": summary.outcome, "checks": [vars(check) for check in summary.checks]}
    if summary.outcome and not summary.checks:
        whole |= {"outcome": summary.outcome, "threshold": summary.threshold}
    return for_json(whole | section_entries(summary))


def section_entries(summary: Summary) -> dict[str, object]:
    """The keys that the result's sections add to its JSON, with their values."""
    return {key: value for each in summary.sections for key, value in each.entries().items()}


def as_floats(summary: Summary) -> dict[str, float]:
    floats = {}
    for entry in _entries(summary.estimates):
        parts = [*[entry["model"]] * (len(summary.models) > 1), entry["metric"]]
        parts += [] if entry["label"] is None else [str(entry["label"])]
        for name, value in entry["slice"].items():
            parts.append(f"{name}={'(missing)' if value is None else value}")
        floats["/".join(parts)] = entry["value"]
    return floats


def as_columns(summary: Summary) -> dict[str, list[Any]]:
    """A row for each estimate, with its difference from the baseline beside it."""
    entries = _entries(summary.estimates)
    columns = {
        name: [entry[name] for entry in entries] for name in ("metric", "model", "slice", "label")
    }
    columns["slice"] = list(map(slice_name, columns["slice"]))
    for name in ("value", "low", "high", "method", "n", "trivial", "note"):
        columns[name] = [entry[name] for entry in entries]
    if any(entry["bounds"] for entry in entries):
        for name, end in (("least", 0), ("most", 1)):
            columns[name] = [entry["bounds"] and entry["bounds"][end] for entry in entries]
    if summary.differences:
        gaps = iter(_entries(summary.differences))
        beside = [{} if entry["model"] == summary.models[0] else next(gaps) for entry in entries]
        names = {
            "value": "difference",
            "low": "difference_low",
            "high": "difference_high",
            "note": "difference_note",
        }
        for name in ("value", "low", "high", "p", "p_adjusted", "verdict", "note"):
            columns[names.get(name, name)] = [gap.get(name) for gap in beside]
    return columns


def per_query_columns(summary: Summary, values: Any) -> dict[str, list[Any]]:
    """`values(metric, model=...)` gives each query's value."""
    rows = [
        (query, call.spelling, model, value)
        for call in summary.calls
        for model in summary.models
        for query, value in values(call.spelling, model=model).items()
    ]
    return dict(
        zip(("query", "metric", "model", "value"), map(list, zip(*rows, strict=True)), strict=True)
    )


def csv_columns(summary: Summary) -> dict[str, list[Any]]:
    """A section's own CSV, or a gate's checks, or else the estimates and any matrix or curve."""
    # Sections build their tables with this module.
    from steelyard.report.sections import section_views

    for view in section_views(summary):
        if view.csv is not None:
            return view.csv
    if summary.checks:
        rows = [{**vars(check), "slice": slice_name(check.slice)} for check in summary.checks]
        return {name: [row[name] for row in rows] for name in rows[0]}
    columns = as_columns(summary)
    if summary.threshold is not None:
        columns["threshold"] = [summary.threshold] * len(columns["metric"])
    for metric, model, where, label, table in tables(summary):
        for part, value in _cells(table):
            row = {"metric": metric, "model": model, "slice": slice_name(where), "value": value}
            row["label"] = part if label is None else f"{label}: {part}"
            for name, column in columns.items():
                column.append(row.get(name))
    return columns


def _cells(table: Any) -> list[tuple[str, Any]]:
    if not isinstance(table, ConfusionMatrix):
        return [
            (f"{name}[{at}]", value)
            for name, values in table.to_dict().items()
            for at, value in enumerate(values)
        ]
    parts = (
        ("tn", "fp", "fn", "tp")
        if table.counts.ndim == 3
        else [f"predicted {label}" for label in table.labels]
    )
    rows = table.counts.reshape(len(table.labels), -1).tolist()
    return [
        (f"{label}, {part}", value)
        for label, row in zip(table.labels, rows, strict=True)
        for part, value in zip(parts, row, strict=True)
    ]


def as_csv(columns: dict[str, list[Any]]) -> str:
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([_inert(cell) for cell in row] for row in zip(*columns.values(), strict=True))
    return out.getvalue().removesuffix("\n")


def _inert(cell: Any) -> Any:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    if isinstance(cell, str):
        return _FORMULA.sub(r"\1'", printable(cell))
    return None if cell != cell else cell


def printable(text: str) -> str:
    """Spell out what a terminal would obey or hide: escape codes, line ends, direction marks."""
    if text.isprintable():
        return text
    return "".join(
        each if each.isprintable() or each in "\u00a0\u3000" else repr(each)[1:-1] for each in text
    )
