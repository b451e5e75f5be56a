"""The `kernel` decorator: run a loop as Python at first, and compiled once that pays."""

from __future__ import annotations

import os
import pickle
import sys
from collections.abc import Callable
from types import FunctionType
from typing import Generic, ParamSpec, TypeVar

import numpy as np

from steelyard._typing import Array

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")
Cost = float | Callable[..., float]

# Microseconds that a kernel may spend uncompiled. Loading Numba takes about a second; after
# that, fetching one more kernel from its cache takes a few milliseconds.
_PATIENCE = 300_000
_PATIENCE_ONCE_LOADED = 10_000

forced = os.environ.get("STEELYARD_KERNELS")
"""`compiled` or `interpreted` overrules the choice; the tests run both."""


class Kernel(Generic[Arguments, Returned]):
    def __init__(
        self,
        loop: Callable[Arguments, Returned],
        writes: tuple[str, ...],
        cost: Cost,
        reorder: bool,
    ) -> None:
        self._loop: Callable[..., Returned] = loop
        self._cost = cost
        self._reorder = reorder
        names = loop.__code__.co_varnames[: loop.__code__.co_argcount]
        self._written = tuple(name in writes for name in names)
        self._spent = 0.0
        self._compiled: dict[tuple[object, ...], Callable[..., Returned]] = {}

    def __call__(self, *arguments: Arguments.args, **_: Arguments.kwargs) -> Returned:
        ready = [
            _laid_out(value) if type(value) is np.ndarray and not written else value
            for value, written in zip(arguments, self._written, strict=True)
        ]
        if compiled := self.compiled_for(*ready):
            return compiled(*ready)
        # Compiled integers wrap, and floats overflow, in silence.
        with np.errstate(all="ignore"):
            return self._loop(*ready)

    def compiled_for(self, *arguments: object) -> Callable[..., Returned] | None:
        """The machine code for these contiguous arguments, or None while Python is cheaper."""
        if forced == "interpreted":
            return None
        types = tuple(
            (value.dtype, value.ndim) if type(value) is np.ndarray else type(value)
            for value in arguments
        )
        if types not in self._compiled:
            cost = self._cost
            self._spent += (
                cost(*arguments) if callable(cost) else cost * getattr(arguments[0], "size", 1)
            )
            patience = _PATIENCE_ONCE_LOADED if "numba" in sys.modules else _PATIENCE
            if self._spent < patience and forced != "compiled":
                return None
            self._compiled[types] = self._compile(arguments)
        return self._compiled[types]

    def _compile(self, arguments: tuple[object, ...]) -> Callable[..., Returned]:
        import numba

        signature = tuple(
            numba.types.Array(numba.from_dtype(value.dtype), value.ndim, "C", readonly=not written)
            if type(value) is np.ndarray
            else numba.typeof(value)
            for value, written in zip(arguments, self._written, strict=True)
        )
        # Numba numbers the signatures in a function's cache index without a lock, so two cold
        # starts can swap each other's code. A name for each signature gives each its own index.
        loop = FunctionType(self._loop.__code__, self._loop.__globals__)
        kinds = (getattr(value, "dtype", type(value).__name__) for value in arguments)
        loop.__qualname__ = "_".join([self._loop.__name__, *map(str, kinds)])
        settings = {
            "nogil": True,
            "error_model": "numpy",
            "fastmath": {"reassoc", "contract"} if self._reorder else False,
        }
        try:
            return numba.njit(signature, cache=True, **settings)(loop)
        except (RuntimeError, OSError, EOFError, pickle.UnpicklingError):
            # There is nowhere to write a cache, or a crash has left it damaged.
            return numba.njit(signature, **settings)(loop)


def longest_stretch(*arrays: Array) -> int | None:
    """A kernel copies what is strided. So many rows at a time, the copies stay in cache."""
    return None if all(array.flags.c_contiguous for array in arrays) else 1 << 16


def _laid_out(array: Array) -> Array:
    flags = array.flags
    return array if flags.c_contiguous and flags.aligned else array.copy()


def kernel(
    *, writes: tuple[str, ...] = (), cost: Cost = 0.5, reorder: bool = False
) -> Callable[[Callable[Arguments, Returned]], Kernel[Arguments, Returned]]:
    """Declare a loop.

    `writes` names the arrays that it changes. `cost` is its uncompiled time in microseconds, for
    each element of its first argument or as a function of all. `reorder` lets float sums
    vectorise. An argument that may be None is tested with `is None`, which compiles away.
    """
    return lambda loop: Kernel(loop, writes, cost, reorder)
