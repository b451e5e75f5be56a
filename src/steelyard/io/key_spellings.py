"""Making one slice or id of a value that files spell differently, as in 1 and 1.0."""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

_DATE = r"(\d{4}-\d\d-\d\d)"
_TIME = r"(\d\d:\d\d:\d\d)"
_WAYS = (
    (r"^(0|-?[1-9]\d*)$", r"^(0|-?[1-9]\d*)\.0$"),
    ("^(true|false)$", "^(True|False)$", "^(TRUE|FALSE)$"),
    (
        f"^{_DATE}$",
        *(
            f"^{_DATE}{gap}{_TIME}{zeros}$"
            for gap in " T"
            for zeros in ("", *(rf"\.0{{{n}}}" for n in (3, 6, 9)))
        ),
    ),
)
"""The ways in which programs write the same whole number, boolean or time."""


def find_clash(cells: pl.Series) -> Sequence[str]:
    """Give examples if some cells write one kind of value in several ways."""
    cells = cells.drop_nulls().unique(maintain_order=True)
    for ways in _WAYS:
        examples = [cell for way in ways for cell in cells.filter(cells.str.contains(way)).head(1)]
        if len(examples) > 1:
            return examples
    return []


def respell(cells: pl.Series) -> pl.Series:
    """Write each whole number, boolean and time in one way."""
    return (
        cells.str.replace(_WAYS[0][1], "$1")
        .replace({"True": "true", "TRUE": "true", "False": "false", "FALSE": "false"})
        .str.replace(rf"^{_DATE}[ T]{_TIME}(?:\.0+)?$", "$1 $2")
        .str.replace(rf"^{_DATE} 00:00:00$", "$1")
    )
