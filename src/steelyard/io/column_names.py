"""Matching the columns that were asked for to the names that a table has."""

from __future__ import annotations

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import islice

from steelyard.errors import InputError, listed, quoted
from steelyard.inputs.cell_kinds import CellKind

HEADER_WITHIN = 100
"""The header is sought in this many rows."""


class UnknownColumn(InputError):
    """The table lacks a column. It may yet be a file of a kind that has no header."""


@dataclass(frozen=True)
class RequestedColumns:
    kinds: Mapping[str, CellKind]
    optional: frozenset[str] = frozenset()
    aliases: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The names to look for, in order, in place of the column's own."""
    trec: tuple[str, ...] = ()
    """The fields of a TREC file, if the table may be one. `kinds` starts with the same three."""

    def match(self, names: Sequence[str], place: str) -> dict[str, int]:
        """Find each column among `names`. An exact match wins over one in another case."""
        found = self._candidates(names)
        for column in self.kinds:
            if column not in found and column not in self.optional:
                raise self._unknown(column, names, place)
        for column, indexes in found.items():
            if len(indexes) > 1:
                raise InputError(
                    f"{place}: the name {quoted(column)} is repeated, as columns "
                    f"{listed(index + 1 for index in indexes)}. Rename all but one."
                )
        return {column: indexes[0] for column, indexes in found.items()}

    def lacks(self, names: Sequence[str]) -> int:
        """Count the needed columns that are not among `names`."""
        return len(self.kinds.keys() - self.optional - self._candidates(names).keys())

    def header(self, rows: Iterable[Sequence[str]]) -> int:
        """Index the first row that holds the columns, or else the likeliest header."""
        ranks = []
        for row in islice(rows, HEADER_WITHIN):
            ranks.append((self.lacks(row), -sum(map(bool, row[1:])) - any(row)))
            if not ranks[-1][0]:
                return len(ranks) - 1
        # R's row names make the header one cell shorter than the rows below.
        lacking, width = min(ranks)
        return next(
            index
            for index, rank in enumerate(ranks)
            if rank[0] == lacking and (rank[1] == width or -2 >= rank[1] == width + 1)
        )

    def among(self, keys: Mapping[str, str | None]) -> dict[str, str | None]:
        """The values of the columns that a partition's folders supply."""
        values = list(keys.values())
        return {column: values[at[0]] for column, at in self._candidates(list(keys)).items()}

    def _candidates(self, names: Sequence[str]) -> dict[str, list[int]]:
        alike = defaultdict(list)
        for index, name in enumerate(names):
            alike[folded(name)].append(index)
        found = {}
        for column in self.kinds:
            for alias in self.aliases.get(column, [column]):
                indexes = alike.get(folded(alias), [])
                exact = [index for index in indexes if names[index].strip() == alias.strip()]
                # "a" must not stand in for "A" where both were asked for.
                if indexes := exact or [at for at in indexes if names[at] not in self.kinds]:
                    found[column] = indexes
                    break
        return found

    def _unknown(self, column: str, names: Sequence[str], place: str) -> UnknownColumn:
        close = get_close_matches(column, [name for name in names if len(name) < 200], n=1)
        return UnknownColumn(
            f"{place} has no column {quoted(column)}. "
            + (f"Did you mean {quoted(close[0])}? " if close else "")
            + f"Its columns are {listed(filter(None, names), 30) or 'unnamed'}."
        )


def folded(name: str) -> str:
    """A name without what may vary: case, spaces, a byte-order mark, and NumPy's comment sign."""
    name = name.removeprefix("\ufeff").removeprefix("# ")
    return unicodedata.normalize("NFC", name).strip().casefold()
