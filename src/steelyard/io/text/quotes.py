"""Two kinds of delimited text that break CSV's rule on quotes: bare TSV, and Spark's CSV."""

from __future__ import annotations

import re

import polars as pl

_ALL_BUT_TABS = bytes(set(range(256)) - set(b"\t\n"))
_BACKSLASH_CELL = re.compile(r'"((?:[^"\\]|\\.)*+)"', re.DOTALL)
_ESCAPE = re.compile(r'\\(["\\])')


def tabs_alone_divide(data: bytes, width: int) -> bool:
    """Whether each line that has a tab is a full row, so that no quote hides a tab or a line end.

    Most programs write TSV with no quoting, where a sentence may open a quote and never close it.
    """
    tabs = data.translate(None, _ALL_BUT_TABS)
    row = b"\t" * (width - 1) + b"\n"
    if width < 2 or tabs == row * tabs.count(b"\n"):
        return width > 1
    # A line with no tab must be blank. Otherwise it is part of a quoted cell.
    return all(line.count(b"\t") == width - 1 for line in data.split(b"\n") if line.strip())


def unquote(frame: pl.DataFrame) -> pl.DataFrame:
    """Take the quotes off the cells that are properly quoted from end to end."""
    cell = pl.col(pl.String)
    inside = cell.str.extract(r'^ *"((?:[^"]|"")*)" *$').str.replace_all('""', '"', literal=True)
    return frame.with_columns(inside.fill_null(cell))


def double_escaped_quotes(text: str) -> str:
    """Rewrite Spark's backslash escapes, inside quoted cells, as standard CSV."""

    def rewrite(cell: re.Match[str]) -> str:
        return '"' + _ESCAPE.sub(r"\1", cell[1]).replace('"', '""') + '"'

    return _BACKSLASH_CELL.sub(rewrite, text)
