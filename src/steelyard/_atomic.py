"""Writing a file so that a failure or an interruption leaves the earlier file whole."""

from __future__ import annotations

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from steelyard.errors import InputError


@contextmanager
def write_atomically(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a temporary file that replaces `path` once it is complete and on the disk.

    A pipe or a device, such as /dev/stdout, cannot be replaced, so it is written directly.
    """
    given = Path(path).expanduser()
    try:
        if given.exists() and not given.is_file():
            with open(given, "wb") as stream:
                yield stream
            return
        target = Path(os.path.realpath(given))
        draft = target.parent / f".steelyard-{uuid.uuid4().hex}.tmp"
        stream = open(draft, "xb")  # noqa: SIM115
        try:
            with stream:
                if target.exists():
                    shutil.copymode(target, draft)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        cause = error.strerror or error
        raise InputError(f"{os.fsdecode(path)} could not be written: {cause}.") from None
