"""Checks of the arguments that are not tensors."""

from __future__ import annotations

from numbers import Integral, Real
from typing import Any

from steelyard.compat.tf.tensors import numbers
from steelyard.errors import InputError, listed, quoted


def whole(value: Any, name: str, least: int | None = None, most: int | None = None) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool):
        raise InputError(f"{name} must be a whole number, not {quoted(value)}.")
    if least is not None and int(value) < least:
        raise InputError(f"{name} must be at least {least}, not {value}.")
    if most is not None and int(value) > most:
        raise InputError(f"{name} must be at most {most:,}, not {quoted(value)}.")
    return int(value)


def real(value: Any, name: str) -> float:
    number = numbers(value, name) if isinstance(value, Real) or hasattr(value, "ndim") else None
    if number is None or number.ndim or number != number:
        raise InputError(f"{name} must be a number, not {quoted(value)}.")
    return float(number)


def share(value: Any, name: str) -> float:
    if not 0 <= real(value, name) <= 1:
        raise InputError(f"{name} must lie in [0, 1], not {value}.")
    return float(value)


def choice(value: Any, name: str, choices: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {listed(choices)}, not {quoted(value)}.")
    return value
