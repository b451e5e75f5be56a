"""The pairs behind ROC AUC, kept up as a stream grows.

Sorting all the rows at each reading would make a stream that is read often cost the square of its
length. Pairs add up, so only those with a new row in them need counting.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from steelyard._typing import Array
from steelyard.kernels.ordering import count_before
from steelyard.tallies.sorted.store import SortedStore

_GROWTH = 4
Levels = tuple[Array, ...]
"""Sorted arrays of keys, each several times the size of the next."""


@dataclass(frozen=True)
class IncrementalAUC:
    rows: int = 0
    won: int = 0
    tied: int = 0
    negatives: Levels = ()
    positives: Levels = ()

    def advanced(self, store: SortedStore) -> IncrementalAUC | None:
        """Count the new rows of a plain store that starts with these rows. None if it has fewer."""
        keys, tags, rows = [np.empty(0, np.int64)], [np.empty(0, np.uint8)], 0
        for segment in store.segments:
            if (start := max(self.rows - rows, 0)) < segment.size:
                keys.append(segment.keys[start:])
                tags.append(segment.tags[start:])
            rows += segment.size
        if rows < self.rows:
            return None
        new, positive = np.concatenate(keys), np.concatenate(tags).view(bool)
        negatives, positives = np.sort(new.compress(~positive)), np.sort(new.compress(positive))
        won, tied = self.won, self.tied
        # A lower key is a higher score.
        for level in (*self.positives, positives):
            ahead, ties = count_before(negatives, level)
            won, tied = won + ahead, tied + ties
        for level in self.negatives:
            ahead, ties = count_before(positives, level)
            won, tied = won + positives.size * level.size - ahead - ties, tied + ties
        return IncrementalAUC(
            rows,
            won,
            tied,
            _stacked(self.negatives, negatives),
            _stacked(self.positives, positives),
        )


def _stacked(levels: Levels, keys: Array) -> Levels:
    while levels and levels[-1].size < _GROWTH * keys.size:
        # A stable sort finds the two runs, and merges them.
        levels, keys = levels[:-1], np.concatenate([levels[-1], keys])
        keys.sort(kind="stable")
    return (*levels, keys) if keys.size else levels
