"""Deciding which columns of untyped files hold numbers, and refusing mixtures that are slips."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from steelyard.errors import InputError, listed, option, quoted
from steelyard.sources.cells import Cells
from steelyard.sources.table import Kind, Reading
from steelyard.sources.text import TextPart

_UNDECIDED = (Kind.LABEL, Kind.ITEM, Kind.OTHER)
_JUNK = r"^(#.*[!?]|[^\p{L}\p{N}]+)$"
"""A spreadsheet's error, or a mark such as ? or -."""
_FEW = 3


@dataclass
class _Census:
    """What one label column holds."""

    numbers: int = 0
    words: int = 0
    fractions: bool = False
    distinct: dict[str, InputError] = field(default_factory=dict)
    """The first few words, each with its refusal, should it turn out to be a stray."""
    place: str = ""
    number: str = ""

    def add(self, part: TextPart, cells: Cells, column: str) -> None:
        written = cells.column(column)
        values, unread = part.numbers(written, Kind.LABEL)
        values = values.scatter(unread, None) if values.dtype != pl.List else values
        self.numbers += values.count() - (len(unread) if values.dtype == pl.List else 0)
        self.words += len(unread)
        self.fractions |= values.dtype == pl.Float64 and bool(((values % 1).fill_nan(0) > 0).any())
        if values.count() and not self.number:
            self.number = written[values.is_not_null().arg_true()[0]]
        for row in unread.gather(written.gather(unread).arg_unique()).head(_FEW + 1):
            word = written[row]
            self.place = self.place or f"{part.place(cells, column, row)} holds {quoted(word)}"
            if len(self.distinct) <= _FEW and word not in self.distinct:
                advice = f" Mend the cell, or if it is a label, list it in {option('labels')}."
                self.distinct[word] = part.not_a_number(cells, column, row, advice)

    def refuse_strays(self, known: frozenset[str]) -> None:
        """Among numbers, a lone word is a slip, as is a mark, or a few words among fractions."""
        if self.numbers <= self.words and not self.fractions:
            return
        for word, refusal in self.distinct.items():
            lone = self.words == 1 and not word.isdigit()
            junk = pl.Series([word]).str.contains(_JUNK)[0]
            if word not in known and (
                lone or junk or (self.fractions and len(self.distinct) <= _FEW)
            ):
                raise refusal


def settle_text(
    samples: Sequence[tuple[TextPart, Cells]], parts: Sequence[TextPart], reading: Reading
) -> tuple[frozenset[str], list[str]]:
    """Name the columns to keep as text, judging by each table's first rows, with any notes."""
    texts = set(reading.text_columns)
    for part, cells in samples:
        for column, kind in part.kinds.items():
            if kind in _UNDECIDED and len(part.numbers(cells.column(column), kind)[1]):
                texts.add(column)
    labels = {column for part in parts for column in _labels(part)}
    if not texts & labels:
        return frozenset(texts), []
    census = _count(iter(samples))
    notes = []
    if reading.text_columns & labels or any(column.numbers for column in census.values()):
        # Words beside numbers: the verdict must not hang on where in the files they come.
        blocks = ((part, cells) for part in parts for cells in part.cells(reading.block_bytes))
        notes = _judge(_count(blocks), reading.labels)
    for found in census.values():
        for word in found.distinct:
            if word.startswith(('["', "['")):
                raise InputError(
                    f"{found.place}, a list of text labels. "
                    "Give each label a column of 0 and 1, or list the class ids."
                )
    return frozenset(texts | labels), notes


def _labels(part: TextPart) -> list[str]:
    return [column for column, kind in part.kinds.items() if kind is Kind.LABEL]


def _count(blocks: Iterator[tuple[TextPart, Cells]]) -> dict[tuple[int, str], _Census]:
    """Count by table and column: each model's file may use the same name."""
    census: dict[tuple[int, str], _Census] = {}
    for part, cells in blocks:
        for column in _labels(part):
            census.setdefault((part.table, column), _Census()).add(part, cells, column)
    return census


def _judge(census: Mapping[tuple[int, str], _Census], known: frozenset[str]) -> list[str]:
    for column in census.values():
        column.refuse_strays(known)
    worded = [column for column in census.values() if column.words]
    numeric = {name: column for (_, name), column in census.items() if column.numbers}
    for words in worded:
        for name, numbers in numeric.items():
            if not words.numbers and not numbers.words:
                raise InputError(
                    f"{words.place}, and its labels are text ({listed(words.distinct, _FEW)}), "
                    f"but column {quoted(name)} holds numbers such as {numbers.number}, "
                    "so no label could match. "
                    f"Write both the same way, or if those are scores, use {option('y_score')}."
                )
    if not (worded and numeric):
        return []
    return [
        f"{worded[0].place}, so the labels are compared as text, in which 1, 01 and 1.0 all differ."
    ]
