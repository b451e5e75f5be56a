"""The object that stands in for TensorFlow's local variables, value tensor and update operation."""

from __future__ import annotations

import ast
import inspect
import sys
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
    """What one of TensorFlow's functions keeps and computes.

    Pickles of release 0.1.0 name this class and the private functions that it holds, so those must
    stay where they are.
    """

    title: str
    """The call that made it, as Python. Pickles hold it, and metrics merge only if it is equal."""
    names: tuple[str, ...]
    """The variables that it keeps, of those that `tally` returns."""
    tally: Callable[..., Variables]
    value: Callable[[Variables], Any]
    shape: tuple[int, ...] = ()
    """The shape of each variable before the first batch."""
    returned: Callable[[Variables], Any] | None = None
    """What an update returns, where that is not the value."""


class Metric:
    """A streaming metric. A refused call changes nothing. Threads may share one, and it pickles."""

    __module__ = "steelyard.compat.tf"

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

    def __getstate__(self) -> dict[str, object]:
        return {"call": self._definition.title, "name": self.name, "_sums": self._sums}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "call" in state:  # A pickle of release 0.1.0 has already passed its definition in.
            Metric.__init__(self, _definition_of(state["call"]), state["name"])
        self._sums = state["_sums"]

    def __repr__(self) -> str:
        return f"<Metric {self.name!r}: {self._definition.title} = {self.result()}>"


def _definition_of(title: str) -> Definition:
    """Make the call again, through the public function."""

    def value(node: ast.expr) -> object:
        if isinstance(node, ast.List):
            return list(map(value, node.elts))
        text = ast.unparse(node)
        return float(text) if text in ("inf", "-inf", "nan") else ast.literal_eval(node)

    call = ast.parse(title, mode="eval").body
    assert isinstance(call, ast.Call)
    function = getattr(sys.modules[Metric.__module__], ast.unparse(call.func))
    return function(**{str(each.arg): value(each.value) for each in call.keywords})._definition


def _plain(value: Any) -> Any:
    """A float, or an array that the caller may change."""
    return float(value) if np.ndim(value) == 0 else np.array(value, np.float64)
