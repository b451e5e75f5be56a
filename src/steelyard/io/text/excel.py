"""One sheet of an Excel workbook, which is read whole."""

from __future__ import annotations

import zipfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Literal

import fastexcel
import numpy as np
import polars as pl
from numpy.typing import NDArray

from steelyard.errors import InputError, listed, option, quoted
from steelyard.io.column_names import HEADER_WITHIN, RequestedColumns
from steelyard.io.files import File
from steelyard.io.text.cells import TextRows, tidied
from steelyard.io.text.header_rows import (
    header_words,
    refuse_second_header,
    totals_refusal,
    totals_word,
)

LARGEST_UNPACKED = 10**9


@dataclass(frozen=True)
class Worksheet:
    name: str
    frame: pl.DataFrame
    rows: NDArray[np.int64]

    @property
    def columns(self) -> list[str]:
        return self.frame.columns

    def cells(self, size: int, floats: Collection[str] = ()) -> Iterator[TextRows]:
        yield TextRows(self.frame, self.rows, 1.0)

    def place(self, line: int) -> str:
        return f"{self.name}, row {line:,}"

    def assumptions(self) -> list[str]:
        return []


def open_worksheet(file: File, request: RequestedColumns, sheet: str | None) -> Worksheet:
    try:
        _check_size(file)
        with file.open() as stream:
            book = fastexcel.read_excel(stream.read())
        sheet, text = _chosen(book, file, request, sheet)
        numbers = _load(book, sheet, "float")
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{file.name} is not an .xlsx workbook, or is damaged. If it is an archive, unpack it; "
            "if it is a saved state, read it with `steelyard merge`."
        ) from error
    name = f"{file.name}, sheet {quoted(sheet)}"
    if text.is_empty():
        raise InputError(f"{name} is empty.")
    header, names = _header(text, request)
    filled = text.select(pl.any_horizontal(pl.all().is_not_null())).to_series().to_numpy()
    rows = np.flatnonzero(filled)
    rows = rows[rows > header]
    columns = {
        column: _unrounded(text[:, index], numbers[:, index])[rows]
        for column, index in request.match(names, name).items()
    }
    worksheet = Worksheet(name, pl.DataFrame(columns), rows + 1)
    if columns and rows.size:
        _refuse_furniture(worksheet, text[rows], names)
    return worksheet


def _refuse_furniture(sheet: Worksheet, body: pl.DataFrame, names: list[str]) -> None:
    wordy = sheet.frame.select(pl.any_horizontal(pl.all().is_in(header_words(names))))
    for at in wordy.to_series().arg_true():
        row = [cell or "" for cell in body.row(at)]
        refuse_second_header(row, names, sheet.place(sheet.rows[at]))
    word = totals_word(body.row(-1))
    if word and sum((column == word).sum() for column in body) == 1:
        raise totals_refusal(word, sheet.place(sheet.rows[-1]))


def _check_size(file: File) -> None:
    with zipfile.ZipFile(file.path) as archive:
        if sum(member.file_size for member in archive.infolist()) > LARGEST_UNPACKED:
            raise InputError(
                f"{file.name} unpacks to more than {LARGEST_UNPACKED // 10**9} GB, "
                "and a workbook cannot be streamed. Save the sheet as CSV."
            )


def _chosen(
    book: fastexcel.ExcelReader, file: File, request: RequestedColumns, sheet: str | None
) -> tuple[str, pl.DataFrame]:
    """The sheet that was named, or else the only one that holds the columns."""
    if sheet is not None and sheet not in book.sheet_names:
        raise InputError(
            f"{file.name} has no sheet {quoted(sheet)}. Its sheets are {listed(book.sheet_names)}."
        )
    names = book.sheet_names if sheet is None else [sheet]
    sheets = {name: tidied(_load(book, name, "string")) for name in names}
    lacking = {
        name: request.lacks(_header(text, request)[1]) if text.height else len(request.kinds) + 1
        for name, text in sheets.items()
    }
    holding = [name for name in names if not lacking[name]]
    if len(holding) > 1:
        raise InputError(
            f"{file.name} has these columns in the sheets {listed(holding)}. "
            f"Choose one, as in {option('sheet', holding[0])}."
        )
    best = min(names, key=lacking.__getitem__)
    return best, sheets[best]


def _load(
    book: fastexcel.ExcelReader, sheet: str, kind: Literal["string", "float"]
) -> pl.DataFrame:
    return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=kind).to_polars()


def _header(text: pl.DataFrame, request: RequestedColumns) -> tuple[int, list[str]]:
    rows = [[cell or "" for cell in row] for row in text.head(HEADER_WITHIN).rows()]
    index = request.header(rows)
    return index, rows[index]


def _unrounded(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """Read as text, a number is rounded to nine decimals. Read as a number, "007" is 7."""
    rounded = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return numbers.cast(pl.String).zip_with(rounded, text)
