"""Sorting 64-bit words: by their leading bits into small buckets, which NumPy then finishes.

NumPy's own partitioning is as fast on most processors, but seven times slower on AMD's Zen 4.
Its sorting network for a few values is fast on all. A short probe tells which kind this is.
"""

from __future__ import annotations

import time
from functools import cache

import numpy as np

from steelyard._typing import Array
from steelyard.kernels.compiler import kernel

_WINDOW = 256
"""NumPy sorts this many values with the network alone."""
_MOST_BUCKETS = 1 << 11
_WORTH_SPREADING = 1 << 14
_PROBED = 1 << 16
_SLOW = 6
"""Sorting that many values takes two to four times as long as sorting them in windows does."""


@kernel(writes=("words", "spare"), cost=8.0)
def _spread(words: Array, spare: Array) -> None:
    """Move each word to within half a window of its place."""
    counts = np.empty(_MOST_BUCKETS + 1, np.int64)
    pending = [(0, words.size, True)]
    while pending:
        start, stop, at_home = pending.pop()
        source = words[start:stop] if at_home else spare[start:stop]
        target = spare[start:stop] if at_home else words[start:stop]
        low = high = source[0]
        for row in range(source.size):
            low, high = min(low, source[row]), max(high, source[row])
        if low == high:
            words[start:stop] = low
            continue
        buckets, shift = np.uint64(min(source.size // 16, _MOST_BUCKETS)), np.uint64(0)
        while (high - low) >> shift >= buckets:
            shift += np.uint64(1)
        used = int((high - low) >> shift) + 1
        counts[: used + 1] = 0
        for row in range(source.size):
            counts[((source[row] - low) >> shift) + np.uint64(1)] += 1
        for bucket in range(used):
            counts[bucket + 1] += counts[bucket]
        for row in range(source.size):
            word = source[row]
            into = (word - low) >> shift
            target[np.uint64(counts[into])] = word
            counts[into] += 1
        first = 0
        for bucket in range(used):
            last = counts[bucket]
            if last - first > _WINDOW // 2:
                pending.append((start + first, start + last, not at_home))
            elif at_home:
                for row in range(first, last):
                    source[np.uint64(row)] = target[np.uint64(row)]
            first = last


@cache
def partitions_slowly() -> bool:
    """Whether NumPy's whole sort is far slower than its network, as timed in a few milliseconds."""
    values, best = np.random.default_rng(0).random(_PROBED), [np.inf, np.inf]
    for _ in range(3):
        for at, width in enumerate((_PROBED, _WINDOW)):
            copy, start = values.reshape(-1, width).copy(), time.perf_counter()
            copy.sort()
            best[at] = min(best[at], time.perf_counter() - start)
    return best[0] > _SLOW * best[1]


def sort_words(words: Array, *, as_floats: bool = True) -> None:
    """Sort unsigned words in place. With `as_floats` they must read as floats in the same order."""
    values = words.view(np.float64) if as_floats else words
    if words.size < _WORTH_SPREADING or not partitions_slowly():
        values.sort()
        return
    _spread(words, np.empty_like(words))
    # A bucket lies within one window of the first pass, or one of the second.
    for offset in (0, _WINDOW // 2):
        whole = (values.size - offset) // _WINDOW * _WINDOW + offset
        values[offset:whole].reshape(-1, _WINDOW).sort()
        values[whole:].sort()
