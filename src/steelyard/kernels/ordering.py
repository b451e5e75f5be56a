"""Sorting by score, at the speed of NumPy's vectorised sort of plain values.

An argsort is seven times slower than that sort. So floats become integer keys in the same order,
and whatever has to travel with a key is packed into its low bits.
"""

from __future__ import annotations

import numpy as np

from steelyard._typing import Array
from steelyard.kernels.compiler import kernel
from steelyard.kernels.sorting import sort_words

_MAGNITUDE = 0x7FFF_FFFF_FFFF_FFFF
_INFINITY = 0x7FF0_0000_0000_0000
# Words from here up to infinity's read as normal floats in the same order, which sort faster.
_LEAST_NORMAL = 0x0010_0000_0000_0000
_FEW = 32


@kernel(writes=("keys",), cost=2.0)
def _write_keys(values: Array, sign: float, keys: Array) -> tuple[int, int]:
    lowest, highest = np.int64(_MAGNITUDE), np.int64(-_MAGNITUDE)
    for row in range(values.size):
        # Adding zero turns -0.0 into 0.0, so that the two tie.
        bits = np.float64(sign * np.float64(values[row]) + 0.0).view(np.int64)
        key = bits ^ ((bits >> 63) & _MAGNITUDE)
        keys[row] = key
        lowest, highest = min(lowest, key), max(highest, key)
    return int(lowest), int(highest)


def keys_of(values: Array, sign: float = 1.0) -> tuple[Array, tuple[int, int]]:
    """Integers that sort as `sign * values` do, and the least and the greatest of them."""
    keys = np.empty(values.size, np.int64)
    return keys, _write_keys(values, sign, keys)


def holds_nan(span: tuple[int, int]) -> bool:
    """A NaN's key lies beyond those of the infinities."""
    return span[0] < ~_INFINITY or span[1] > _INFINITY


def values_of(keys: Array) -> Array:
    return (keys ^ ((keys >> 63) & _MAGNITUDE)).view(np.float64)


@kernel(writes=("words",), cost=1.0)
def _pack_bit(keys: Array, bits: Array, low: int, bias: int, words: Array) -> None:
    for row in range(keys.size):
        offset = np.uint64(keys[row] - low)
        words[row] = ((offset << np.uint64(1)) | np.uint64(bits[row])) + np.uint64(bias)


@kernel(writes=("keys", "bits"))
def _unpack_bit(keys: Array, bits: Array, low: int, bias: int) -> None:
    for row in range(keys.size):
        word = keys[row] - bias
        bits[row] = word & 1
        keys[row] = ((word >> 1) & _MAGNITUDE) + low


def sorted_with_bit(keys: Array, bits: Array) -> tuple[Array, Array] | None:
    """The keys in order, each with its bit. None if their span leaves the bit no room."""
    low = int(keys.min())
    if (span := int(keys.max()) - low) > _MAGNITUDE:
        return None
    as_floats = 2 * span + 1 + _LEAST_NORMAL < _INFINITY
    bias = _LEAST_NORMAL if as_floats else 0
    words = np.empty(keys.size, np.uint64)
    _pack_bit(keys, bits, low, bias, words)
    sort_words(words, as_floats=as_floats)
    keys, bits = words.view(np.int64), np.empty(keys.size, np.uint8)
    _unpack_bit(keys, bits, low, bias)
    return keys, bits


@kernel(writes=("words",), cost=2.0)
def _pack_rows(
    keys: Array, groups: Array | None, lowest: int, drop: int, row_bits: int, key_bits: int,
    words: Array,
) -> None:  # fmt: skip
    for row in range(keys.size):
        word = np.uint64(keys[row] - lowest) >> np.uint64(drop)
        if groups is not None:
            word |= np.uint64(groups[row]) << np.uint64(key_bits)
        words[row] = ((word << np.uint64(row_bits)) | np.uint64(row)) + np.uint64(_LEAST_NORMAL)


@kernel(writes=("order", "keys", "crowded"), cost=1.5)
def _settle(words: Array, row_bits: int, order: Array, keys: Array, crowded: Array) -> int:
    """Order the rows whose shortened keys tied. List in `crowded` the runs too long for that."""
    found = start = 0
    shuffled = False
    for row in range(1, keys.size + 1):
        if row < keys.size and words[row] >> row_bits == words[start] >> row_bits:
            shuffled |= keys[row] < keys[row - 1]
            continue
        if shuffled and row - start > _FEW:
            crowded[found, 0], crowded[found, 1] = start, row
            found += 1
        elif shuffled:
            for placed in range(start + 1, row):
                at = placed
                while at > start and keys[at] < keys[at - 1]:
                    keys[at], keys[at - 1] = keys[at - 1], keys[at]
                    order[at], order[at - 1] = order[at - 1], order[at]
                    at -= 1
        start, shuffled = row, False
    return found


def ordering(keys: Array, groups: Array | None) -> tuple[Array, Array]:
    """The order that sorts rows by group and then by key, and the keys in that order."""
    row_bits = keys.size.bit_length()
    key_bits = 62 - row_bits - (0 if groups is None else int(groups.max(initial=0)).bit_length())
    if keys.size < 2048 or key_bits < 1:
        order = np.lexsort((keys,) if groups is None else (keys, groups))
        return order, keys[order]
    lowest = int(keys.min())
    drop = max(0, (int(keys.max()) - lowest).bit_length() - key_bits)
    words = np.empty(keys.size, np.uint64)
    _pack_rows(keys, groups, lowest, drop, row_bits, key_bits, words)
    sort_words(words)
    signed = words.view(np.int64)
    order = signed & ((1 << row_bits) - 1)
    ordered = keys.take(order)
    if drop:
        crowded = np.empty((keys.size // _FEW + 1, 2), np.int64)
        for start, stop in crowded[: _settle(signed, row_bits, order, ordered, crowded)].tolist():
            within, ordered[start:stop] = ordering(ordered[start:stop], None)
            order[start:stop] = order[start:stop][within]
    return order, ordered


@kernel(cost=lambda few, many: 3.0 * few.size * max(many.size.bit_length(), 1))
def count_before(few: Array, many: Array) -> tuple[int, int]:
    """Count the pairs of a key from each sorted array in which `many`'s is lower, and the tied."""
    lower = tied = start = 0
    found = np.empty(_FEW, np.int64)
    for first in range(0, few.size if many.size else 0, _FEW):
        keys = few[first : first + _FEW]
        start = min(start, many.size - 1)
        span = 1
        while start + span < many.size and many[start + span - 1] <= keys[keys.size - 1]:
            span *= 2
        span = min(span, many.size - start)
        # The searches of a few neighbours go in step, so that their waits for memory overlap.
        found[:] = start
        while span > 1:
            half = span >> 1
            for at in range(keys.size):
                found[at] += half * (many[np.uint64(found[at] + half)] < keys[at])
            span -= half
        for at in range(keys.size):
            start = found[at] + (many[found[at]] < keys[at])
            lower += start
            if start < many.size and many[start] == keys[at]:
                tied += np.searchsorted(many[start:], keys[at], side="right")
    return int(lower), int(tied)


@kernel(writes=("next_free", "order"))
def order_by_cell(cell: Array, next_free: Array, order: Array) -> None:
    """A counting sort, given where each cell's rows begin."""
    for row in range(cell.size):
        order[next_free[cell[row]]] = row
        next_free[cell[row]] += 1


def equal_weight_edges(values: Array, weights: Array, parts: int) -> Array:
    """The distinct values that cut the rows into so many parts of about equal weight."""
    order = np.argsort(values)
    reached = np.cumsum(weights[order])
    places = np.searchsorted(reached, reached[-1] * np.arange(1, parts) / parts)
    return np.unique(values[order[places]])
