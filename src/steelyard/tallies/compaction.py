"""Keeping a sequence of parts short as batches add to it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import TypeVar

Part = TypeVar("Part")


def compact(
    parts: Iterable[Part],
    size: Callable[[Part], int],
    join: Callable[[list[Part]], Part],
    largest: float = math.inf,
) -> tuple[Part, ...]:
    """Join the last two while they are of like size, so that a row is copied only a few times.

    A part beyond `largest` is left as it is. The rows keep their order.
    """
    kept = list(parts)
    while len(kept) > 1:
        earlier, later = size(kept[-2]), size(kept[-1])
        if earlier > 2 * later or max(earlier, later) > largest:
            break
        kept[-2:] = [join(kept[-2:])]
    return tuple(kept)
