"""Warnings and refusals, in the classes that code written for scikit-learn catches."""

from __future__ import annotations

import math
import sys
import warnings
from functools import cache
from numbers import Integral, Real
from typing import Any

import numpy as np

from steelyard.errors import InputError, listed, quoted


class WrongType(InputError, TypeError):
    """scikit-learn's refusal of an argument is both a `ValueError` and a `TypeError`."""


class UndefinedMetricWarning(UserWarning):
    """A stand-in for scikit-learn's warning, where that is not installed."""


@cache
def undefined_category() -> type[Warning]:
    """Importing scikit-learn takes a second, so it waits until the class is needed."""
    try:
        from sklearn.exceptions import UndefinedMetricWarning as theirs
    except ImportError:
        return UndefinedMetricWarning
    return theirs


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the caller's line, however deep in this package the cause was found."""
    frame: Any = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def warn_undefined(message: str) -> None:
    warn(message, undefined_category())


def refusal(name: str, value: Any, wanted: str) -> WrongType:
    return WrongType(f"{name} must be {wanted}, not {quoted(value)}.")


def check_choice(name: str, value: Any, *choices: str | None) -> None:
    if not (value is None or isinstance(value, str)) or value not in choices:
        raise refusal(name, value, f"one of {listed(choices)}")


def check_flag(name: str, value: Any) -> None:
    if not isinstance(value, bool | np.bool_):
        raise refusal(name, value, "True or False")


def check_number(name: str, value: Any, low: float, high: float = math.inf) -> None:
    if not (isinstance(value, Real) and low <= float(value) <= high):
        span = f"from {low:g} to {high:g}" if high < math.inf else f"of {low:g} or more"
        raise refusal(name, value, f"a number {span}")


def check_count(name: str, value: Any, least: int) -> None:
    if not (isinstance(value, Integral) and int(value) >= least):
        raise refusal(name, value, f"a whole number of {least} or more")


def check_pos_label(value: Any) -> None:
    if not (value is None or isinstance(value, Real | str | np.bool_)):
        raise refusal("pos_label", value, "a number, a boolean or text")


def is_nan(value: Any) -> bool:
    return isinstance(value, Real) and math.isnan(value)
