"""The object that stands in for TensorFlow's local variables, value tensor and update operation."""

from __future__ import annotations

import inspect
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from steelyard.errors import InputError

Variables = dict[str, Any]
"""Sums, by TensorFlow's names for them."""


@dataclass(frozen=True)
class Definition:
    """Its functions are those of a module, or partials of them, so that it pickles."""

    title: str
    """The call that made it. Metrics merge only if their titles are equal."""
    names: tuple[str, ...]
    """The variables that it keeps, of those that `tally` returns."""
    tally: Callable[..., Variables]
    value: Callable[[Variables], Any]
    shape: tuple[int, ...] = ()
    """Of each variable, before the first batch."""
    returned: Callable[[Variables], Any] | None = None
    """What an update returns, where that is not the value."""


class Metric:
    """A streaming metric. A refused call changes nothing. Threads may share one, and it pickles."""

    def __init__(self, definition: Definition, name: str | None = None) -> None:
        if not isinstance(name, str | None):
            raise InputError(f"name must be text, not {type(name).__name__}.")
        self.name = name or definition.title.partition("(")[0]
        self._definition = definition
        self._sums: Variables = {}
        """Empty until the first batch. It is replaced, and never changed in place."""
        self._lock = threading.Lock()

    def update(self, *tensors: Any, **named: Any) -> Any:
        """Add a batch, given as TensorFlow's tensor arguments. Return what `update_op` does."""
        definition = self._definition
        with np.errstate(all="ignore"):
            try:
                batch = definition.tally(*tensors, **named)
            except TypeError:
                self._check_call(tensors, named)
                raise
            sums = self._add({name: batch[name] for name in definition.names})
            return _plain((definition.returned or definition.value)(sums))

    def result(self) -> Any:
        """The value of all batches so far. It changes nothing."""
        with np.errstate(all="ignore"):
            return _plain(self._definition.value(self._sums or self._zeros()))

    @property
    def variables(self) -> dict[str, Any]:
        """A copy of the running variables, by name."""
        return {name: _plain(value) for name, value in (self._sums or self._zeros()).items()}

    def merge(self, other: Metric) -> None:
        """Add the batches of another metric, made by the same function with the same arguments."""
        if not isinstance(other, Metric):
            raise InputError(f"Only a Metric can be merged, not {type(other).__name__}.")
        if other is self:
            raise InputError("Merging a metric into itself would count every row twice.")
        ours, theirs = self._definition.title, other._definition.title
        if ours != theirs:
            raise InputError(f"{theirs} cannot be merged into {ours}: they count different things.")
        if sums := other._sums:
            with np.errstate(all="ignore"):
                self._add(sums)

    def reset(self) -> None:
        """Forget every batch, as running the local variables' initialiser does."""
        with self._lock:
            self._sums = {}

    def _check_call(self, tensors: tuple[Any, ...], named: dict[str, Any]) -> None:
        signature = inspect.signature(self._definition.tally)
        try:
            signature.bind(*tensors, **named)
        except TypeError as error:
            takes = ", ".join(signature.parameters)
            raise TypeError(f"{self._definition.title}.update takes {takes}: {error}.") from None

    def _zeros(self) -> Variables:
        return dict.fromkeys(self._definition.names, np.zeros(self._definition.shape))

    def _add(self, batch: Variables) -> Variables:
        with self._lock:
            sums = {}
            for name, value in batch.items():
                sums[name] = np.array(value, np.float64)
                if name not in self._sums:
                    continue
                if sums[name].shape != self._sums[name].shape:
                    raise InputError(
                        f"{self._definition.title} holds the shape {self._sums[name].shape}, so "
                        f"it cannot add the shape {sums[name].shape}."
                    )
                sums[name] += self._sums[name]
            self._sums = sums
            return sums

    def __reduce__(self) -> tuple[Any, ...]:
        return Metric, (self._definition, self.name), {"_sums": self._sums}

    def __repr__(self) -> str:
        return f"<Metric {self.name!r}: {self._definition.title} = {self.result()}>"


def _plain(value: Any) -> Any:
    """A float, or an array that the caller may change."""
    return float(value) if np.ndim(value) == 0 else np.array(value, np.float64)
