"""Reading a file's contents through gzip, zstd, bzip2, xz or a zip archive of one file."""

from __future__ import annotations

import bz2
import gzip
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, cast

from steelyard.errors import InputError, listed
from steelyard.io.files import File

ZIP = b"PK\x03\x04"

# zipfile raises RuntimeError for a password and for a method that it lacks, and bz2 OSError.
_DAMAGE = (EOFError, OSError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


@contextmanager
def open_unpacked(file: File) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """Open the file's contents, and the file itself to tell the progress by."""
    start = file.start()
    damage: tuple[type[Exception], ...] = _DAMAGE
    with file.open() as raw:
        stream: object = raw
        try:
            if start.startswith(b"\x1f\x8b"):
                stream = gzip.GzipFile(fileobj=raw)
            elif re.match(rb"BZh[1-9](1AY&SY|\x17rE8P)", start):
                stream = bz2.BZ2File(raw)
            elif start.startswith(b"\xfd7zXZ"):
                stream = lzma.LZMAFile(raw)  # noqa: SIM115 (it holds nothing but `raw`)
            elif start.startswith(ZIP):
                archive = zipfile.ZipFile(raw)
                stream = archive.open(_only_member(archive, file))
            elif start.startswith(b"\x28\xb5\x2f\xfd"):
                if sys.version_info >= (3, 14):
                    from compression import zstd
                else:
                    from backports import zstd
                stream, damage = zstd.open(raw), (EOFError, zstd.ZstdError)
            else:
                damage = ()
            yield cast(IO[bytes], stream), raw
        except damage as error:
            raise _damaged(file) from error


@contextmanager
def open_archive(file: File) -> Iterator[zipfile.ZipFile]:
    with file.open() as raw:
        try:
            yield zipfile.ZipFile(raw)
        except _DAMAGE as error:
            raise _damaged(file) from error


def list_members(archive: zipfile.ZipFile) -> list[str]:
    """Name the files in an archive, without the hidden ones that macOS adds."""
    hidden = re.compile(r"(^|/)(__MACOSX/|\.[^./]|$)")
    return [name for name in archive.namelist() if not hidden.search(name)]


def _only_member(archive: zipfile.ZipFile, file: File) -> str:
    members = list_members(archive)
    if len(members) != 1:
        raise InputError(
            f"{file.name} is an archive of {len(members):,} files ({listed(members, 3)}). "
            "Unpack it, and give the ones that you mean."
        )
    return members[0]


def _damaged(file: File) -> InputError:
    return InputError(
        f"{file.name}: the compressed file is cut short, damaged or locked with a password. "
        "Copy it again, or unpack it."
    )
