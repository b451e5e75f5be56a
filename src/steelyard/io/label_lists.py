"""Cells that hold lists of labels: `['jazz', 'pop']`, or `jazz pop` with a list separator."""

from __future__ import annotations

import ast

import polars as pl

_QUOTED = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
_ITEM = rf"(?:{_QUOTED}|-?\d+(?:\.\d+)?)"
_LIST = rf"^[\[({{]\s*(?:{_ITEM}(?:\s*,\s*|\s+))*{_ITEM}?\s*[\])}}]$"
_OPENS_WITH_TEXT = r"""^[\[({]\s*(?:np\.str_\()?['"]"""


def has_text_lists(cells: pl.Series) -> bool:
    """Whether some cell is a list of quoted labels, as JSON and Python write them."""
    # Most columns are settled by a test that is quicker than the pattern.
    suspects = cells if cells.str.starts_with("[").any() else cells.head(64)
    return bool(suspects.str.contains(_OPENS_WITH_TEXT).any())


def are_all_lists(cells: pl.Series) -> bool:
    return cells.count() > 0 and bool(
        (cells.str.starts_with("[") & cells.str.contains(_LIST)).all()
    )


def split_cells(cells: pl.Series, separator: str) -> pl.Series:
    """Split text at a separator. An empty cell is an empty list."""
    item = pl.element().str.strip_chars()
    return cells.str.split(separator).list.eval(item).list.filter(pl.element() != "")


def split_labels(cells: pl.Series, separator: str | None) -> tuple[pl.Series, pl.Series]:
    """Read cells as lists of text, and return the rows whose lists are cut short or malformed.

    A cell that is not written as a list is split at the separator, or is a list of one label.
    """
    plain = split_cells(cells, separator or "\0")
    cells = cells.str.replace_all(rf"np\.\w+\(({_ITEM})\)", "$1").replace("set()", "[]")
    bracketed = cells.str.contains(_LIST).fill_null(False)
    malformed = (~bracketed & cells.str.contains(_OPENS_WITH_TEXT)).arg_true()
    if not bracketed.any():
        return plain, malformed
    items = cells.str.extract_all(_ITEM)
    escaped = items.filter(cells.str.contains("\\", literal=True)).explode().drop_nulls().unique()
    # An item with a backslash is rare, so Python works each of those out.
    spelled = {item: f"'{_unescape(item)}'" for item in escaped if "\\" in item}
    item = pl.element().replace(spelled) if spelled else pl.element()
    labels = items.list.eval(item.str.replace(r"""(?s)^['"](.*)['"]$""", "$1").str.strip_chars())
    return labels.zip_with(bracketed, plain), malformed


def as_integer_lists(lists: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Read lists of text as integers, and return the rows with an item that is not plainly one."""
    integers = lists.cast(pl.List(pl.Int64), strict=False)
    return integers, integers.cast(pl.List(pl.String)).ne_missing(lists).arg_true()


def _unescape(item: str) -> str:
    try:
        text = ast.literal_eval(item.replace("\\/", "/") if item[0] == '"' else item)
        return text.encode("utf-16", "surrogatepass").decode("utf-16")  # JSON splits an emoji.
    except (SyntaxError, ValueError):
        return item[1:-1]
