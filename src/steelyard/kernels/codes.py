"""Loops that turn labels into small consecutive codes."""

from __future__ import annotations

import numpy as np

from steelyard._typing import Array
from steelyard.kernels.compiler import kernel


@kernel(writes=("codes",))
def narrow(values: Array, codes: Array) -> int:
    """Copy each integer's low byte, and return all their bits: below 256, nothing was lost."""
    bits = np.int64(0)
    for row in range(values.size):
        value = np.int64(values[row])
        bits |= value
        codes[row] = value & 255
    return int(bits)


@kernel(writes=("codes",))
def narrow_floats(values: Array, codes: Array) -> bool:
    """Copy floats into bytes, and say whether every one survived."""
    lost = False
    for row in range(values.size):
        value = values[row]
        # Converting NaN or a large float is undefined, so only safe values are converted.
        code = np.int32(value if (value >= 0) & (value <= 255) else np.float32(0))
        lost |= code != value
        codes[row] = code
    return not lost


@kernel(writes=("present",), cost=0.2)
def mark_present(values: Array, lowest: int, present: Array) -> None:
    """Mark which integers from `lowest` occur. Most data shows them all within a few rows."""
    unseen = present.size
    for row in range(values.size):
        index = np.int64(values[row]) - lowest
        if not present[index]:
            present[index] = True
            unseen -= 1
            if unseen == 0:
                return


@kernel(writes=("codes",))
def look_up(values: Array, lowest: int, table: Array, codes: Array) -> None:
    for row in range(values.size):
        codes[row] = table[np.uint64(np.int64(values[row]) - lowest)]


@kernel(writes=("codes", "slots", "firsts"), cost=1.0)
def code_words(words: Array, codes: Array, slots: Array, firsts: Array) -> int:
    """Number the distinct rows of a matrix of characters, or return -1 if `firsts` is too short.

    `slots` is a hash table of codes, -1 where free, whose size is a power of two.
    """
    distinct = 0
    mask = np.uint64(slots.size - 1)
    for row in range(words.shape[0]):
        mixed = np.uint64(0)
        for at in range(words.shape[1]):
            mixed = mixed * np.uint64(31) + np.uint64(words[row, at])
        slot = ((mixed * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(40)) & mask
        while slots[slot] >= 0:
            first = firsts[slots[slot]]
            differs = np.uint32(0)
            for at in range(words.shape[1]):
                differs |= words[row, at] ^ words[first, at]
            if differs == 0:
                break
            slot = (slot + np.uint64(1)) & mask
        if slots[slot] < 0:
            if distinct == firsts.size:
                return -1
            slots[slot], firsts[distinct] = distinct, row
            distinct += 1
        codes[row] = slots[slot]
    return distinct


@kernel(writes=("codes", "firsts"), cost=1.0)
def code_word_pairs(pairs: Array, codes: Array, firsts: Array) -> int:
    """Code rows as `code_words` does, but of two words, which the hash table can hold itself."""
    slots, coded = np.zeros((4096, 2), np.uint64), np.full(4096, -1, np.int32)
    words, distinct = pairs.reshape(-1), 0
    for row in range(codes.size):
        low, high = words[2 * row], words[2 * row + 1]
        slot = ((low + np.uint64(31) * high) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(52)
        while (slots[slot, 0] ^ low) | (slots[slot, 1] ^ high) | np.uint64(coded[slot] < 0):
            if coded[slot] >= 0:
                slot = (slot + np.uint64(1)) & np.uint64(4095)
            elif distinct == firsts.size:
                return -1
            else:
                slots[slot, 0], slots[slot, 1], coded[slot] = low, high, distinct
                firsts[distinct], distinct = row, distinct + 1
        codes[row] = coded[slot]
    return distinct


@kernel(writes=("pairs",), cost=4.0)
def pack_texts(offsets: Array, words: Array, pairs: Array) -> bool:
    """Put each text and its length in two words, and say whether all fit: 15 bytes at most.

    `words` holds the bytes from the first offset on, and three spare words.
    """
    one, top, lengths = np.uint64(1), np.uint64(63), np.uint64(0)
    for row in range(pairs.shape[0]):
        start = np.uint64(offsets[row] - offsets[0])
        length = np.uint64(offsets[row + 1] - offsets[row])
        at, skip = start >> np.uint64(3), (start & np.uint64(7)) << np.uint64(3)
        # A shift by 64 is undefined, so it is made in two steps.
        low = (words[at] >> skip) | (words[at + one] << one << (top - skip))
        high = (words[at + one] >> skip) | (words[at + one + one] << one << (top - skip))
        kept = (one << ((length & np.uint64(7)) << np.uint64(3))) - one
        long = np.uint64(0) - ((length >> np.uint64(3)) & one)
        pairs[row, 0] = low & (kept | long)
        pairs[row, 1] = (high & kept & long) | (length << np.uint64(56))
        lengths |= length
    return bool(lengths < 16)


@kernel(writes=("buffer",))
def copy_within(values: Array, buffer: Array, at: int, low: float, high: float, ends: bool) -> bool:
    """Copy to `buffer[at:]`, and say whether all lie in [low, high], or with `ends` on its ends."""
    inside = True
    target = buffer[at : at + values.size]
    for row in range(values.size):
        target[row] = values[row]
        value = np.float64(values[row])
        between = (value > low) & (value < high) & (not ends)
        inside &= between | (value == low) | (value == high)
    return inside
