"""A text file with one segment on each line, as translation and speech tools write them."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import polars as pl

from steelyard.io.text.cells import TextRows
from steelyard.io.text.lines import Lines


@dataclass(frozen=True)
class Segments:
    """Each whole line is a cell of the one column. A blank line is an empty segment."""

    lines: Lines
    columns: tuple[str, ...] = ("1",)
    names: tuple[str, ...] = ("1",)

    def cells(self, size: int, floats: Collection[str] = ()) -> Iterator[TextRows]:
        first = 1
        for block in self.lines.blocks(size):
            segments = self.lines.text(block.data, first).replace("\r\n", "\n").split("\n")[:-1]
            yield TextRows(pl.Series("1", segments, pl.String).to_frame(), first, block.done)
            first += len(segments)

    def place(self, line: int) -> str:
        return self.lines.place(line)

    def assumptions(self) -> list[str]:
        return self.lines.assumptions()
