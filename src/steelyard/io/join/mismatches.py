"""The ways in which the tables of a join fail to hold the same rows, gathered for one refusal."""

from __future__ import annotations

from dataclasses import dataclass, field

import polars as pl

from steelyard.errors import counted, listed, quoted

_EXAMPLES = 3
KEY_SEPARATOR = "\x1f"
"""Between the parts of a composite id."""


@dataclass
class Mismatch:
    """The ids that are wrong in one way."""

    count: int = 0
    examples: list[str] = field(default_factory=list)
    detail: str = ""


class Mismatches(dict[str, Mismatch]):
    def note(self, what: str, ids: pl.Series) -> Mismatch | None:
        """`what` completes "3 ids are ..."."""
        if ids.is_empty():
            return None
        found = self.setdefault(what, Mismatch())
        found.count += len(ids)
        least = (str(each).replace(KEY_SEPARATOR, ", ") for each in ids.bottom_k(_EXAMPLES + 1))
        found.examples = sorted([*found.examples, *least])[: _EXAMPLES + 1]
        return found

    def described(self, noun: str = "id") -> str:
        return " ".join(
            f"{counted(each.count, f'{noun} is', f'{noun}s are')} {what}: "
            f"{listed(each.examples, _EXAMPLES)}.{each.detail}"
            for what, each in sorted(self.items())
        )


def shown_value(value: object) -> str:
    if isinstance(value, pl.Series):
        value = value.to_list()
    return "no value" if value is None or value != value else quoted(value)
