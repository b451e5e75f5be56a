"""Telling a file's format from its contents, and opening it with the reader for that."""

from __future__ import annotations

import re
from dataclasses import replace

from steelyard.errors import InputError, option
from steelyard.io.column_names import RequestedColumns, UnknownColumn
from steelyard.io.files import File
from steelyard.io.table import Reading
from steelyard.io.text.cells import TextTable
from steelyard.io.text.csv import open_delimited
from steelyard.io.text.json import open_json_lines, open_json_list
from steelyard.io.text.lines import open_lines
from steelyard.io.text.trec import open_trec

_ZIP = b"PK\x03\x04"
_UNREAD = {
    b"\xd0\xcf\x11\xe0": "an old or encrypted Excel workbook. Save it as .xlsx or CSV",
    b"\x93NUMPY": "a NumPy array. Load it with numpy.load, and pass it in Python",
    b"\x80\x04\x95": "a pickle, which could run code. Save it as Parquet or CSV",
    b"\x80\x05\x95": "a pickle, which could run code. Save it as Parquet or CSV",
    b"BZh91AY": "compressed with bzip2. Unpack it, or use gzip or zstd",
    b"\xfd7zXZ": "compressed with xz. Unpack it, or use gzip or zstd",
}


def open_text_table(file: File, request: RequestedColumns, reading: Reading) -> TextTable | None:
    """Open a file of untyped cells. None if it is blank."""
    start = file.start()
    request = replace(request, optional=request.optional | request.among(file.keys).keys())
    if start.startswith(_ZIP):
        from steelyard.io.text.excel import open_worksheet

        return open_worksheet(file, request, reading.sheet)
    for mark, what in _UNREAD.items():
        if start.startswith(mark):
            raise InputError(f"{file.name} is {what}.")
    lines = open_lines(file, reading.encoding)
    head = lines.head()
    if not head.strip():
        return None
    if head.startswith(("PAR1", "ARROW1")):
        raise InputError(f"{file.name} is a compressed Parquet or Arrow file. Unpack it first.")
    if re.match(r'\s*\{\s*["}]', head):
        return open_json_lines(lines, head, request)
    if re.match(r"\s*\[\s*[{\[\]]", head):
        return open_json_list(lines, request)
    # A TREC file's comment may name its fields, and would be taken for a header.
    if request.trec and head.startswith("#") and (sheet := open_trec(lines, head, request)):
        return sheet
    try:
        return open_delimited(lines, head, request, reading.separator)
    except UnknownColumn:
        if request.trec and (sheet := open_trec(lines, head, request)):
            return sheet
        if "\0" in head:
            raise InputError(
                f"{file.name} is not a table in a format that can be read. "
                f"If it is text, name its encoding, as in {option('encoding', 'utf-16-le')}."
            ) from None
        raise
