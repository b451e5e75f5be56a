"""What a workbook's XML says that the Excel library does not: far cells, and error values."""

from __future__ import annotations

import posixpath
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from xml.etree import ElementTree

_SPARE_CELLS = 10**7
"""The library holds a sheet's whole range, at 32 bytes a cell. This many may be empty."""
_DIMENSION = re.compile(rb'<(?:\w+:)?dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,7})"')
_REFERENCE = rb'<(?:\w+:)?c\s[^>]*?\br="([A-Z]{1,3})(\d{1,7})"'
_FILLED_CELL = re.compile(_REFERENCE + rb"[^>]*(?<!/)>")
_ERROR_CELL = re.compile(
    _REFERENCE + rb'[^>]*\bt="e"[^>]*(?<!/)>(?:[^<]|<(?!/(?:\w+:)?c>))*?<(?:\w+:)?v>([^<]+)<'
)


@dataclass(frozen=True)
class SheetSurvey:
    far_cell: str | None
    """The corner of the sheet's range, if that is too large to load for the cells that it has."""
    errors: dict[int, dict[int, str]]
    """Values such as #DIV/0!, by column and then by row, both counted from 0."""


def survey_sheets(archive: zipfile.ZipFile) -> dict[str, SheetSurvey]:
    """Survey each worksheet, by its name. Sheets that are only a chart are left out."""
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    members = {
        link.get("Id"): posixpath.join("/xl", link.get("Target", ""))[1:]
        for link in links
        if link.get("Type", "").endswith("/worksheet")
    }
    surveys = {}
    for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        link_id = next((value for key, value in sheet.items() if key.endswith("}id")), None)
        if link_id in members:
            surveys[sheet.get("name", "")] = _survey(archive, members[link_id])
    return surveys


def _survey(archive: zipfile.ZipFile, member: str) -> SheetSurvey:
    errors: dict[int, dict[int, str]] = defaultdict(dict)
    small, cells, last_row, last_column = None, 0, 0, b"A"
    for data in _whole_rows(archive, member):
        if small is None:
            stated = _DIMENSION.search(data[:4096])
            small = bool(stated and _column_number(stated[1]) * int(stated[2]) <= _SPARE_CELLS)
        if b't="e"' in data:
            for column, row, value in _ERROR_CELL.findall(data):
                errors[_column_number(column) - 1][int(row) - 1] = value.decode(errors="replace")
        # A large range may be due to formatting alone, so the filled cells are looked at.
        if not small and (filled := _FILLED_CELL.findall(data)):
            columns, rows = map(set, zip(*filled, strict=True))
            cells += len(filled)
            last_row = max(last_row, *map(int, rows))
            last_column = max(last_column, *columns, key=_column_number)
    too_large = last_row * _column_number(last_column) > cells + _SPARE_CELLS
    return SheetSurvey(f"{last_column.decode()}{last_row}" if too_large else None, dict(errors))


def _whole_rows(archive: zipfile.ZipFile, member: str) -> Iterator[bytes]:
    rest = b""
    with archive.open(member) as stream:
        while data := stream.read(2**22):
            rows, end, rest = (rest[-(2**24) :] + data).rpartition(b"row>")
            if end:
                yield rows + end


def _column_number(letters: bytes) -> int:
    """A is 1, and AA is 27."""
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters, 0)
