"""What every tally can do, and how the dense ones do it."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from steelyard._typing import Array
from steelyard.errors import InputError, option
from steelyard.inputs.groups import GroupIndex
from steelyard.tallies.scope import Scope

MOST_NUMBERS = 2**27
"""In one dense tally: a gigabyte."""
Fields = dict[str, Array]


class TooLarge(InputError):
    """A dense tally would not fit in memory."""


@dataclass(frozen=True)
class Reindex:
    """Where a tally's slices and classes stand on longer axes. None leaves an axis as it is."""

    slices: Array | None
    slice_count: int
    classes: Array | None = None
    class_count: int = 0


@dataclass(frozen=True)
class Resources:
    """What the sorted tally may use."""

    memory: int
    threads: int


class TallySpec(ABC):
    @property
    @abstractmethod
    def key(self) -> str:
        """Metrics whose specs have one key share one tally."""

    @abstractmethod
    def tally(self, rows: Any, groups: GroupIndex) -> Any: ...

    @abstractmethod
    def reindexed(self, data: Any, reindex: Reindex) -> Any: ...

    @abstractmethod
    def merged(self, left: Any, right: Any) -> Any:
        """Both are on the same axes."""

    @abstractmethod
    def view(self, data: Any, scope: Scope) -> Any: ...

    @abstractmethod
    def arrays(self, data: Any) -> Iterator[tuple[str, Array]]:
        """The data as named arrays of no objects, one at a time."""

    @abstractmethod
    def restored(self, arrays: Mapping[str, Array], resources: Resources) -> Any:
        """The inverse of `arrays`. It reads each array once."""

    def joint(self, rows: Any, baseline: Any, groups: GroupIndex) -> Any:
        """The tally of a model that is right only where both are, for McNemar's test."""
        raise NotImplementedError

    def variables(self, view: Any) -> dict[str, Array]:
        """The running variables, by name, for a user to inspect."""
        return {}


class DenseSpec(TallySpec):
    """Named arrays of the shape (slice, block, ...), which merge by addition."""

    class_axes: ClassVar[Mapping[str, int]] = {}
    """How many of a field's last axes run over classes."""

    def reindexed(self, data: Fields, reindex: Reindex) -> Fields:
        return {name: self._reindexed(name, array, reindex) for name, array in data.items()}

    def _reindexed(self, name: str, array: Array, reindex: Reindex) -> Array:
        steps = [(0, reindex.slices, reindex.slice_count)]
        steps += [
            (-1 - at, reindex.classes, reindex.class_count)
            for at in range(self.class_axes.get(name, 0))
        ]
        for axis, places, size in steps:
            if places is not None:
                shape = list(array.shape)
                shape[axis] = size
                longer = zeros(*shape, dtype=array.dtype)
                np.moveaxis(longer, axis, 0)[places] = np.moveaxis(array, axis, 0)
                array = longer
        return array

    def merged(self, left: Fields, right: Fields) -> Fields:
        return {name: left[name] + right[name] for name in left}

    def arrays(self, data: Fields) -> Iterator[tuple[str, Array]]:
        return iter(data.items())

    def restored(self, arrays: Mapping[str, Array], resources: Resources) -> Fields:
        return dict(arrays)


def zeros(*shape: int, dtype: Any = np.float64) -> Array:
    if math.prod(shape) > MOST_NUMBERS:
        raise TooLarge(
            f"The counts for these slices and labels would take {math.prod(shape) * 8 / 1e9:,.1f} "
            f"GB. Use fewer slices or labels, or {option('confidence', None)}, which takes 64 "
            "times less."
        )
    return np.zeros(shape, dtype)


def counters(groups: GroupIndex, weight: Array | None, *shape: int) -> Array:
    """Zeros for each cell: integers, unless the rows are weighted."""
    return zeros(groups.count, *shape, dtype=np.int64 if weight is None else np.float64)
