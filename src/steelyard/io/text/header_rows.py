"""Rows that belong to a table's layout, and would pass for data: a second header, or totals."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from steelyard.errors import InputError, quoted
from steelyard.io.column_names import folded

_TOTALS = re.compile(
    r"((grand |sub)?totals?|sum|mean|average|gesamt|summe|合计|总计|平均值?):?", re.IGNORECASE
)


def header_words(names: Sequence[str]) -> list[str]:
    """Cells that may be part of a second header. pandas' default names, 0 and 1, are data too."""
    spellings = (str, str.lower, str.upper, str.title, "\ufeff{}".format)
    return [spell(name) for name in names if name and not name.isdigit() for spell in spellings]


def refuse_second_header(row: Sequence[str], names: Sequence[str], place: str) -> None:
    if sorted(map(folded, row)) == sorted(map(folded, names)):
        raise InputError(
            f"{place} repeats the header, as when files are pasted together. Remove it, or give "
            "the files one by one. If it is data, rename a column."
        )


def totals_word(last_row: Iterable[str | None]) -> str | None:
    """The word, if the row starts with one that announces totals. It may yet be a label."""
    first = next(filter(None, ((cell or "").strip() for cell in last_row)), "")
    return first if _TOTALS.fullmatch(first) else None


def totals_refusal(word: str, place: str) -> InputError:
    return InputError(
        f"{place} starts with {quoted(word)}, so it seems to sum up the rows above it. "
        "Remove it, or if it is data, move it up."
    )
