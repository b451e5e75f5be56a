"""The flags that several commands share, and their translation into Python's arguments."""

from __future__ import annotations

import csv
import re
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Any

import typer
from typer import Option

from steelyard.errors import InputError, option, quoted


class Format(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"
    markdown = "markdown"


Formats = Annotated[Format, Option("--format", help="How to print the result.")]
Plugins = Annotated[
    list[str] | None, Option("--plugin", metavar="FILE.py", help="Load custom metrics. Repeatable.")
]
MemoryLimit = Annotated[
    str | None,
    Option("--memory-limit", metavar="SIZE", help="Spill to disk past this. [default: 2GB]"),
]
Threads = Annotated[int | None, Option("--threads", metavar="N", help="How many to use.")]


def _text(flag: str, metavar: str, help: str) -> Any:
    return Option(flag, metavar=metavar, help=help)


@dataclass
class Output:
    format: Formats = Format.table
    explain: Annotated[
        bool, Option("--explain", help="Show each formula with these rows' numbers in it.")
    ] = False
    per_query: Annotated[bool, Option("--per-query", help="Print each query's values instead.")] = (
        False
    )
    report: Annotated[
        str | None, _text("--report", "FILE.html", "Also write a page with plots.")
    ] = None
    save: Annotated[
        str | None, _text("--save", "STATE", "Also write the tallies, to merge later.")
    ] = None
    plugin: Plugins = None


@dataclass
class Data:
    files: Annotated[
        list[str],
        typer.Argument(metavar="FILE...", help="Files, globs or folders, or - for standard input."),
    ]
    true: Annotated[
        str | None, _text("--true", "COL", "The truth. Several outputs or labels: A,B,C.")
    ] = None
    pred: Annotated[
        list[str] | None, _text("--pred", "COL", "A model's predictions. Repeat it for each model.")
    ] = None
    score: Annotated[
        list[str] | None, _text("--score", "COL", "A model's scores. One for each class: A,B,C.")
    ] = None
    metric: Annotated[
        list[str] | None,
        Option(
            "--metric", "-m", metavar="NAME", help="Repeatable. [default: the task's usual ones]"
        ),
    ] = None
    weight: Annotated[str | None, _text("--weight", "COL", "Each row's sampling weight.")] = None
    by: Annotated[
        list[str] | None, _text("--by", "COL", "Slice by it. Repeat for more; A,B crosses two.")
    ] = None
    unit: Annotated[
        str | None, _text("--unit", "COL", "What is independent, such as the user.")
    ] = None
    id: Annotated[str | None, _text("--id", "COL", "Join the files on it.")] = None
    query: Annotated[str | None, _text("--query", "COL", "Ranking: the query.")] = None
    item: Annotated[str | None, _text("--item", "COL", "Ranking: the item.")] = None
    qrels: Annotated[str | None, _text("--qrels", "FILE", "Ranking: separate judgements.")] = None
    min_relevance: Annotated[
        float | None, _text("--min-relevance", "N", "Ranking: the least relevant grade.")
    ] = None
    task: Annotated[
        str | None,
        _text("--task", "TASK", "binary, multiclass, multilabel, regression, topk or ranking."),
    ] = None
    labels: Annotated[str | None, _text("--labels", "A,B", "The labels, in order.")] = None
    pos_label: Annotated[str | None, _text("--pos-label", "LABEL", "The positive label.")] = None
    threshold: Annotated[
        float | None, _text("--threshold", "X", "The least score that is positive. [default: 0.5]")
    ] = None
    logits: Annotated[bool, Option("--logits", help="The scores are logits.")] = False
    zero_division: Annotated[
        float | None, _text("--zero-division", "X", "What stands for an undefined value.")
    ] = None
    missing: Annotated[
        str | None, _text("--missing", "raise|drop", "What to do with a row that lacks a value.")
    ] = None
    confidence: Annotated[str, _text("--confidence", "LEVEL|none", "Of the intervals.")] = "0.95"
    method: Annotated[
        str | None,
        _text("--method", "NAME", "Of the intervals: auto, jackknife, wilson, exact or delong."),
    ] = None
    seed: Annotated[int | None, _text("--seed", "N", "Of the intervals.")] = None
    order: Annotated[str | None, _text("--order", "COL", "Plot a regression along it.")] = None
    approximate: Annotated[
        bool, Option("--approximate", help="Keep curves and quantiles small, with bounds.")
    ] = False
    memory_limit: MemoryLimit = None
    threads: Threads = None
    scheduler: Annotated[
        str | None, _text("--scheduler", "ADDRESS", "Spread the files over a Dask cluster.")
    ] = None
    encoding: Annotated[str | None, _text("--encoding", "NAME", "Of text files.")] = None
    separator: Annotated[str | None, _text("--separator", "CHAR", "Of text files.")] = None
    decimal: Annotated[
        str | None, _text("--decimal", "CHAR", "The decimal mark of text files.")
    ] = None
    sheet: Annotated[str | None, _text("--sheet", "NAME", "Of a workbook.")] = None

    def arguments(self, output: Output, *, several: bool = False) -> dict[str, Any]:
        """For `evaluate` and its kin."""
        arguments = dict(vars(self))
        files, weight, metrics = (arguments.pop(name) for name in ("files", "weight", "metric"))
        true, pred, score = (arguments.pop(name) for name in ("true", "pred", "score"))
        pred, score = _models(pred), _models(score)
        # One of each, or as many of each, are the same models. To compare, one of each are two.
        if len(pred) == len(score) and (len(pred) > 1 or not several or self.id):
            score = dict(zip(pred, score.values(), strict=True))
        if self.order and not (output.report or output.save):
            raise InputError("--order is for plots. Add --report.")
        return arguments | {
            "data": files,
            "y_true": None if true is None else _columns(true),
            **({"y_pred": pred} if pred else {}),
            "y_score": score or None,
            "sample_weight": weight,
            "metrics": metrics
            and [name for each in metrics for name in re.split(r",(?![^(]*\))", each)],
            "by": [tuple(_listed(crossed)) for crossed in self.by] if self.by else None,
            "labels": None if self.labels is None else _listed(self.labels),
            "confidence": _confidence(self.confidence),
            "plots": bool(output.report or output.save),
        }


def _listed(text: str) -> list[str]:
    """A name with a comma in it goes in double quotes, as in CSV."""
    try:
        return next(csv.reader([text], skipinitialspace=True)) or [text]
    except csv.Error:
        return [text]


def _columns(text: str) -> str | list[str]:
    names = _listed(text)
    return names[0] if len(names) == 1 else names


def _models(flags: list[str] | None) -> dict[str, Any]:
    models: dict[str, Any] = {}
    for index, text in enumerate(flags or ()):
        columns = _columns(text)
        name = (
            columns
            if isinstance(columns, str)
            else "model"
            if len(flags or ()) == 1
            else f"model {index + 1}"
        )
        if name in models:
            raise InputError(f"The column {quoted(name)} is given twice as a model.")
        models[name] = columns
    return models


def _confidence(text: str) -> float | None:
    if text.lower() == "none":
        return None
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        raise InputError(
            f"{option('confidence')} is a level such as 0.9, or none, not {quoted(text)}."
        ) from None
