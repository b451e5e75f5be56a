"""CSV and its relatives.

Polars parses a block in which every line is one full row. It would pad or cut a ragged row without
a word, so any other block goes to the `csv` module, which is slower but knows each row's line.
"""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
import polars as pl

from steelyard.errors import InputError, counted, option, quoted
from steelyard.io.column_names import HEADER_WITHIN, RequestedColumns, UnknownColumn
from steelyard.io.read_ahead import map_ahead
from steelyard.io.text.cells import POLARS_ERRORS, TextRows, may_be_rounded, text_frame, tidied
from steelyard.io.text.header_rows import (
    header_words,
    refuse_second_header,
    totals_refusal,
    totals_word,
)
from steelyard.io.text.lines import HEAD_BYTES, LONGEST_LINE, Block, Lines, stretches

_SEPARATORS = ",\t;| "
_SPELLED = {"tab": "\t", "\\t": "\t", "space": " "}

# The default is 131,072 characters, which a document in a column beside the labels may pass.
csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))


@dataclass(frozen=True)
class Delimited:
    lines: Lines
    separator: str
    header_line: int
    names: tuple[str, ...]
    columns: Mapping[str, int]

    def cells(self, size: int, floats: Collection[str] = ()) -> Iterator[TextRows]:
        line = self.header_line + 1
        blocks = self.lines.blocks(size, skip=self.header_line, quotes=True)
        last = None
        for block, frame in map_ahead(lambda block: self._regular(block.data, floats), blocks):
            cells = (
                self._irregular(block, line) if frame is None else TextRows(frame, line, block.done)
            )
            line += len(block.data.splitlines()) if frame is None else frame.height
            if cells.frame.height:
                last = block.data, cells.line(cells.frame.height - 1)
            yield cells
        if last:
            self._refuse_totals(*last)

    def place(self, line: int) -> str:
        return f"{self.lines.file.name}, line {line:,}"

    def assumptions(self) -> list[str]:
        return self.lines.assumptions()

    @cached_property
    def _header_words(self) -> frozenset[str]:
        return frozenset(header_words(self.names))

    def _refuse_totals(self, data: bytes, line: int) -> None:
        written = data.rstrip(b'\r\n\t "' + self.separator.encode()).rpartition(b"\n")[2]
        cells = written.decode(errors="replace").replace('"', "").split(self.separator)
        if word := totals_word(cells):
            blocks = self.lines.blocks(HEAD_BYTES, skip=self.header_line)
            if sum(block.data.count(word.encode()) for block in blocks) == 1:
                raise totals_refusal(word, self.place(line))

    def _regular(self, data: bytes, floats: Collection[str]) -> pl.DataFrame | None:
        separators, blanks = self._count(data)
        frame = self._parse(data, floats)
        if floats and (frame is None or any(map(may_be_rounded, frame))):
            frame = self._parse(data, ())
        if frame is None:
            return None
        plain = blanks == frame.height
        # With the right number of separators and no short row, no row can be long.
        full = separators == frame.height * (len(self.names) - 1) and not frame[:, -1].has_nulls()
        if not (full and (plain or b'"' not in data)) and not self._is_grid(data):
            return None
        frame = frame[:, :-1] if plain else tidied(frame[:, :-1])
        return None if self._may_hold_other_rows(frame) else frame

    def _count(self, data: bytes) -> tuple[int, int]:
        """Count the separators, and the other bytes that are line ends or may need tidying."""
        separator = ord(self.separator)
        separators = blanks = 0
        for codes in stretches(data):
            separators += int(np.count_nonzero(codes == separator))
            # As signed bytes, all that is not ASCII sorts with the blanks, below the quote.
            blanks += int(np.count_nonzero(codes.view(np.int8) <= ord('"')))
        return separators, blanks - separators * (self.separator in "\t ")

    def _parse(self, data: bytes, floats: Collection[str]) -> pl.DataFrame | None:
        """Parse the columns asked for, then the file's last column."""
        texts = {index for column, index in self.columns.items() if column not in floats}
        numeric = set(self.columns.values()) - texts
        schema = {
            str(index): pl.Float64 if index in numeric else pl.String
            for index in range(len(self.names))
        }
        picked = {column: pl.col(str(index)) for column, index in self.columns.items()}
        last = pl.col(str(len(self.names) - 1)).alias("\0")
        scan = pl.scan_csv(data, has_header=False, separator=self.separator, schema=schema)
        try:
            return scan.select(*(pick.alias(name) for name, pick in picked.items()), last).collect()
        except POLARS_ERRORS:
            return None

    def _is_grid(self, data: bytes) -> bool:
        """Whether each line has as many cells as the header, and Polars can read its quotes."""
        separator = self.separator.encode()
        if b' "' in data and re.search(rb'(^|[\n%s]) +"' % re.escape(separator), data):
            return False
        marks = data.translate(None, bytes(set(range(256)) - set(separator + b'"\n')))
        outside = b"".join(marks.replace(b'""', b"").split(b'"')[::2])
        return outside == (separator * (len(self.names) - 1) + b"\n") * marks.count(b"\n")

    def _may_hold_other_rows(self, frame: pl.DataFrame) -> bool:
        """Whether some row may be all empty, or the header once more."""
        gappy = all(column.has_nulls() for column in frame)
        if gappy and frame.select(pl.all_horizontal(pl.all().is_null()).any()).item():
            return True
        if set(frame.dtypes) != {pl.String()}:
            return False
        for column in frame.columns:
            frame = frame.filter(frame[column].alias("").is_in(self._header_words))
        # Labels may be spelled like one column's name, as Y is.
        return any(
            len(set(row)) == len(set(self.columns.values())) for row in frame.unique().rows()
        )

    def _irregular(self, block: Block, first: int) -> TextRows:
        columns: dict[str, list[str]] = {column: [] for column in self.columns}
        lines = []
        line = first
        reader = _reader(self.lines.text(block.data, first), self.separator, strict=True)
        try:
            for row in reader:
                if "".join(row).strip():
                    self._check(row, line)
                    lines.append(line)
                    for column, index in self.columns.items():
                        columns[column].append(row[index])
                line = first + reader.line_num
        except csv.Error:
            raise InputError(
                f"{self.place(line)}: a quoted cell is not closed properly. "
                'Close it, and write a quote inside it as "".'
            ) from None
        return TextRows(text_frame(columns), np.array(lines, np.int64), block.done)

    def _check(self, row: list[str], line: int) -> None:
        if len(row) != len(self.names):
            advice = (
                f"Put quotes around any cell that holds {quoted(self.separator)}."
                if len(row) > len(self.names)
                else "Fill it in or remove it."
            )
            raise InputError(
                f"{self.place(line)} has {counted(len(row), 'cell')}, but the header has "
                f"{len(self.names):,}: {quoted(self.separator.join(row))}. {advice}"
            )
        if any(row[index].strip() in self._header_words for index in self.columns.values()):
            refuse_second_header(row, self.names, self.place(line))


def open_delimited(
    lines: Lines, head: str, request: RequestedColumns, separator: str | None
) -> Delimited:
    """Find the first line that holds the columns asked for, and the separator that makes it so."""
    headers = []
    for mark in _SEPARATORS if separator is None else _checked(separator):
        numbered = _first_rows(head, mark)
        at = request.header(row for _, row in numbered)
        line, names = numbered[at]
        lacking = request.lacks(names)
        # Spaces split any title, so they are a last resort.
        rank = (lacking, mark == " ", 0 if lacking else line, -len(names))
        headers.append((rank, mark, line, names, [row for _, row in numbered[at + 1 :]]))
    _, mark, line, names, below = min(headers, key=lambda header: header[0])
    quoted_starts = all(text.startswith('"') for text in head.splitlines()[line:][:20] if text)
    names = _fitted([name.strip() for name in names], below, mark, quoted_starts)
    try:
        columns = request.match(names, lines.file.name)
    except UnknownColumn as error:
        raise UnknownColumn(f"{error}{_advice(lines, names)}") from None
    return Delimited(lines, mark, line, tuple(names), columns)


def _first_rows(head: str, separator: str) -> list[tuple[int, list[str]]]:
    """Each row with the number of its last line."""
    reader = _reader(head, separator, strict=False)
    rows = []
    with suppress(csv.Error):
        for row in islice(reader, HEADER_WITHIN + 20):
            rows.append((reader.line_num, row))
    return rows or [(1, [])]


def _fitted(
    names: list[str], below: list[list[str]], separator: str, quoted_starts: bool
) -> list[str]:
    """Allow for a header one cell shorter or longer than every row, if the cause is plain."""
    rows = [row for row in below if "".join(row).strip()]
    if not rows or not names:
        return names
    if all(len(row) == len(names) - 1 for row in rows) and not names[-1]:
        return names[:-1]
    if all(len(row) == len(names) - 1 for row in rows) and names[0] == "#" and separator == " ":
        return names[1:]  # NumPy's savetxt writes the header as a comment.
    if all(len(row) == len(names) + 1 for row in rows):
        # R's write.table names each row: by its number, or by a name of its own in quotes.
        firsts = [row[0] for row in rows]
        counting = firsts == [str(count + 1) for count in range(len(rows))]
        named = quoted_starts and len(set(firsts)) == len(rows)
        # Between commas, the extra cell may be a decimal part.
        if separator != "," and (counting or named):
            return ["", *names] if any(row[-1] for row in rows) else names
        if not any(row[-1].strip() for row in rows):
            return [*names, ""]
    return names


def _advice(lines: Lines, names: list[str]) -> str:
    if lines.guessed:
        return f" It was read as {lines.encoding}: if that is wrong, pass {option('encoding')}."
    if len(names) == 1:
        return f" If that is several columns, pass {option('separator')}."
    return ""


def _checked(separator: str) -> str:
    separator = _SPELLED.get(separator, separator)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise InputError(
            f"{option('separator')} takes one ASCII character or tab, not {quoted(separator)}."
        )
    return separator


def _reader(text: str, separator: str, *, strict: bool) -> csv.Reader:  # type: ignore[name-defined]
    lines = io.StringIO(text, newline=None)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
