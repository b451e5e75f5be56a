"""A text file, perhaps compressed and in any encoding, as blocks of whole lines in UTF-8."""

from __future__ import annotations

import codecs
import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any

import chardet
import numpy as np
from numpy.typing import NDArray

from steelyard.errors import InputError, option, quoted
from steelyard.io.files import File

LONGEST_LINE = 16 * 10**6
HEAD_BYTES = 2**18

_GZIP = b"\x1f\x8b"
_ZSTD = b"\x28\xb5\x2f\xfd"
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_ENCODINGS = (*_UNICODE, "gb18030", "cp1252")
_BARE_RETURN = re.compile(rb"\r[^\r\n]")
_PARTS_OF_UTF8 = ("ascii", "utf-8-sig")


@dataclass(frozen=True)
class Block:
    data: bytes
    """Whole lines, the last of which ends in a line feed too."""
    done: float


@dataclass(frozen=True)
class Lines:
    file: File
    encoding: str
    guessed: bool
    """Whether the encoding is one that the bytes only hint at."""
    recoded: bool
    """False if the bytes can be passed on as they are."""

    def blocks(self, size: int, *, skip: int = 0, quotes: bool = False) -> Iterator[Block]:
        """Yield the lines after the first `skip`. With `quotes`, no quoted cell is cut in two."""
        total = max(1, os.path.getsize(self.file.path))
        with _unpacked(self.file) as (unpacked, raw), self._decoded(unpacked) as stream:
            for _ in range(skip):
                self._line(stream)
            while data := self._lines(stream, size, seek=stream is raw):
                data = data.removeprefix(codecs.BOM_UTF8) or b"\n"
                if quotes and b'"' in data and count_byte(data, b'"') % 2:
                    data += b"".join(self._rest_of_cell(stream))
                yield Block(data if data.endswith(b"\n") else data + b"\n", raw.tell() / total)

    def head(self) -> str:
        """The first lines, from which the layout is worked out."""
        first = next(self.blocks(HEAD_BYTES), Block(b"", 1.0))
        return first.data.decode(errors="replace")

    def text(self, data: bytes, line: int) -> str:
        """Decode a block that starts at `line`."""
        try:
            return data.decode()
        except UnicodeDecodeError as error:
            line += data.count(b"\n", 0, error.start)
            raise self._undecodable(f"{self.file.name}, line {line:,}") from None

    def assumptions(self) -> list[str]:
        if not self.guessed:
            return []
        return [
            f"{self.file.name} was read as {self.encoding} text. "
            f"If names look garbled, pass {option('encoding')}."
        ]

    @contextmanager
    def _decoded(self, stream: IO[bytes]) -> Iterator[IO[Any]]:
        try:
            # An undecodable byte is carried along, to be refused where its line is known.
            yield (
                io.TextIOWrapper(stream, self.encoding, "surrogateescape")
                if self.recoded
                else stream
            )
        except UnicodeError:
            raise self._undecodable(self.file.name) from None

    def _lines(self, stream: IO[Any], size: int, *, seek: bool) -> bytes:
        if not seek:
            return _utf8(stream.read(size)) + self._line(stream)
        # Finding the line's end first saves copying the block.
        start = stream.tell()
        stream.seek(start + size)
        size += len(self._line(stream))
        stream.seek(start)
        return stream.read(size)

    def _line(self, stream: IO[Any]) -> bytes:
        line = stream.readline(LONGEST_LINE)
        if len(line) == LONGEST_LINE:
            raise InputError(
                f"{self.file.name} has a line longer than the limit of {LONGEST_LINE // 10**6} MB."
            )
        return _utf8(line)

    def _rest_of_cell(self, stream: IO[Any]) -> Iterator[bytes]:
        # The odd quote may be an inch mark that nothing closes, so the search has an end.
        room = LONGEST_LINE // 16
        while room > 0 and (line := self._line(stream)):
            yield line
            room = 0 if line.count(b'"') % 2 else room - len(line)

    def _undecodable(self, place: str) -> InputError:
        return InputError(
            f"{place} is not {self.encoding} text. "
            f"Name its encoding, as in {option('encoding', 'cp1252')}."
        )


def open_lines(file: File, encoding: str | None) -> Lines:
    with _unpacked(file) as (stream, _):
        start = stream.read(4 * HEAD_BYTES)
    named = encoding or _detected(start)
    try:
        name = codecs.lookup(named).name
        "".encode(name)  # Fails for codecs that are not for text, such as base64.
    except (LookupError, ValueError):
        raise InputError(f"{option('encoding')}: {quoted(encoding)} is not an encoding.") from None
    name = "utf-8" if name in _PARTS_OF_UTF8 else name
    guessed = encoding is None and not name.startswith("utf")
    # Polars reads UTF-8 as it is, unless lines end in a bare carriage return.
    return Lines(file, name, guessed, recoded=name != "utf-8" or bool(_BARE_RETURN.search(start)))


def count_byte(data: bytes, byte: bytes) -> int:
    """`data.count(byte)`, several times as fast and without holding other threads up."""
    return sum(int(np.count_nonzero(codes == ord(byte))) for codes in stretches(data))


def stretches(data: bytes, overlap: int = 0) -> Iterator[NDArray[np.uint8]]:
    """The bytes in arrays so short that what is computed from one stays in the cache."""
    codes, step = np.frombuffer(data, np.uint8), 2**17
    return (codes[start : start + step + overlap] for start in range(0, codes.size, step))


def _detected(start: bytes) -> str:
    found = chardet.detect(start, include_encodings=_ENCODINGS, max_bytes=4 * HEAD_BYTES)
    # It names none for what starts like an image, as a column called BM25 does.
    return found["encoding"] or "utf-8"


def _utf8(data: str | bytes) -> bytes:
    return data.encode(errors="surrogatepass") if isinstance(data, str) else data


@contextmanager
def _unpacked(file: File) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """Open the file's contents, and the file itself to tell the progress by."""
    start = file.start()
    damage: tuple[type[Exception], ...] = (EOFError, zlib.error, gzip.BadGzipFile)
    with file.open() as raw:
        stream: Any = raw
        if start.startswith(_GZIP):
            stream = gzip.open(raw)  # noqa: SIM115 (it holds nothing but `raw`)
        elif start.startswith(_ZSTD):
            if sys.version_info >= (3, 14):
                from compression import zstd
            else:
                from backports import zstd
            stream, damage = zstd.open(raw), (EOFError, zstd.ZstdError)
        try:
            yield stream, raw
        except damage as error:
            raise InputError(
                f"{file.name}: the compressed file is cut short or damaged. Copy it again."
            ) from error
