"""Arrays set aside in a temporary file."""

from __future__ import annotations

import mmap
import os
import tempfile
import threading
import weakref
from dataclasses import dataclass
from typing import Any

import numpy as np

from steelyard.errors import InputError, option
from steelyard.kernels.compiling import Array


class SpillFile:
    """It has no name on disk, so it is gone when the process ends, in whatever way."""

    def __init__(self) -> None:
        try:
            self._file = tempfile.TemporaryFile(prefix="steelyard-", buffering=0)  # noqa: SIM115
        except OSError as error:
            raise _no_room(error) from None
        weakref.finalize(self, self._file.close)
        self._process = os.getpid()
        self._lock = threading.Lock()

    @property
    def writable(self) -> bool:
        """A forked process shares the file's position, so it may only read."""
        return self._process == os.getpid()

    def store(self, array: Array) -> Stored:
        with self._lock:
            try:
                offset = self._file.seek(0, os.SEEK_END)
                # Every array starts at a multiple of eight bytes.
                for rest in (array.data.cast("B"), memoryview(bytes(-array.nbytes % 8))):
                    while rest:
                        rest = rest[self._file.write(rest) :]
            except OSError as error:
                raise _no_room(error) from None
        return Stored(self, offset, array.dtype)

    def read(self, offset: int, count: int, dtype: np.dtype[Any]) -> Array:
        """Map only what is asked for, so that the rest never counts as resident."""
        slack = offset % mmap.ALLOCATIONGRANULARITY
        length = slack + count * dtype.itemsize
        mapped = mmap.mmap(
            self._file.fileno(), length, offset=offset - slack, access=mmap.ACCESS_READ
        )
        return np.frombuffer(mapped, dtype, count, slack)


@dataclass(frozen=True)
class Stored:
    file: SpillFile
    offset: int
    dtype: np.dtype[Any]

    def read(self, start: int, stop: int) -> Array:
        return self.file.read(self.offset + start * self.dtype.itemsize, stop - start, self.dtype)


def _no_room(error: OSError) -> InputError:
    return InputError(
        f"Rows that do not fit in memory could not be written to {tempfile.gettempdir()}: "
        f"{error.strerror}. Free some disk space, point TMPDIR at a larger disk, or raise "
        f"{option('memory_limit')}. For curves and quantiles, there is "
        f"{option('approximate', True)}."
    )
