"""Sorting 64-bit words, with NumPy's quicksort or with a bucket sort, as a short probe decides.

Which is faster depends on the processor. NumPy's sort uses the widest vector instructions that it
finds, and those are slow on some, such as AMD's Zen 4. The bucket sort uses none.
"""

from __future__ import annotations

import time
from functools import cache, partial

import numpy as np

from steelyard._typing import Array
from steelyard.kernels.compiler import kernel

_IN_CACHE = 1 << 18
_BUCKETS_BEYOND_CACHE = 1 << 11
_CROWDED = 24
"""A bucket with more words than this is divided again."""
_WORTH_BUCKETS = 1 << 12
_PROBED = 1 << 16


# The cost is what compiling would save: until then NumPy sorts, and this loop does not run.
@kernel(writes=("words",), cost=0.02)
def bucket_sort(words: Array) -> None:
    """Sort four words or more: into about one bucket for each, and then by insertion."""
    spare, one = np.empty_like(words), np.uint64(1)
    ends = np.empty(max(min(words.size, _IN_CACHE), _BUCKETS_BEYOND_CACHE) + 1, np.uint32)
    pending = [(0, words.size)]
    while pending:
        start, stop = pending.pop()
        own = words[start:stop]
        low = high = own[0]
        for row in range(own.size):
            low, high = min(low, own[row]), max(high, own[row])
        if low == high:
            continue
        buckets = np.uint64(own.size if own.size <= _IN_CACHE else _BUCKETS_BEYOND_CACHE)
        shift = np.uint64(0)
        while (high - low) >> shift >= buckets:
            shift += one
        used = int((high - low) >> shift) + 1
        ends[: used + 1] = 0
        for row in range(own.size):
            ends[((own[row] - low) >> shift) + one] += 1
        total = fullest = np.uint32(0)
        for bucket in range(used + 1):
            fullest = max(fullest, ends[bucket])
            ends[bucket] = total = np.uint32(total + ends[bucket])
        for row in range(own.size):
            word = own[row]
            into = (word - low) >> shift
            place = ends[into]
            spare[place], ends[into] = word, place + 1
        for row in range(own.size):
            own[row] = spare[row]
        first = 0
        for bucket in range(used if fullest > _CROWDED else 0):
            last = int(ends[bucket])
            if last - first > _CROWDED:
                pending.append((start + first, start + last))
            first = last
    # The three highest words so far are held back, which places most words with no branch.
    a, b, c = words[0], words[1], words[2]
    a, b = min(a, b), max(a, b)
    b, c = min(b, c), max(b, c)
    a, b = min(a, b), max(a, b)
    latest = np.uint64(0)
    for row in range(words.size - 3):
        word = words[row + 3]
        lowest = min(a, word)
        a, b, c = min(max(a, word), b), min(max(b, word), c), max(c, word)
        if lowest >= latest:
            words[row] = latest = lowest
            continue
        at = row
        while at > 0 and words[at - 1] > lowest:
            words[at] = words[at - 1]
            at -= 1
        words[at] = lowest
    words[-3], words[-2], words[-1] = a, b, c


@cache
def buckets_are_faster() -> bool:
    """Time both sorts, which takes a few milliseconds."""
    values, best = 1 + np.random.default_rng(0).random(_PROBED), [np.inf, np.inf]
    for _ in range(3):
        copy = values.copy()
        sorts = partial(bucket_sort, copy.view(np.uint64)), partial(values.copy().sort)
        for at, sort in enumerate(sorts):
            start = time.perf_counter()
            sort()
            best[at] = min(best[at], time.perf_counter() - start)
    return best[0] < best[1]


def sort_words(words: Array, *, as_floats: bool = True) -> None:
    """Sort unsigned words in place. With `as_floats` they must read as floats in the same order."""
    suited = _WORTH_BUCKETS <= words.size < 2**32
    if suited and bucket_sort.compiled_for(words) and buckets_are_faster():
        bucket_sort(words)
    else:
        (words.view(np.float64) if as_floats else words).sort()
