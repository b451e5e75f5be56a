"""The options of an evaluation, checked before any row is read."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, Literal, TypedDict

from steelyard.errors import InputError, listed, option, quoted
from steelyard.inputs.labels import Label, as_label, sort_labels
from steelyard.kernels.threads import default_threads
from steelyard.metrics.parse import MetricCall, parse
from steelyard.metrics.recipes import TASKS
from steelyard.tallies.base import Resources

METHODS = ("auto", "jackknife", "wilson", "exact", "delong")
DEFAULT_MEMORY = 2 * 10**9
Metrics = Iterable[str | Callable[..., Any]] | str | Callable[..., Any] | None
_SIZE = re.compile(
    r"\s*(\d{1,15}(?:\.\d{1,9})?)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE | re.ASCII
)


class Keywords(TypedDict, total=False):
    """The options that `Evaluator`, `evaluate` and `compare` share."""

    task: str | None
    labels: Iterable[Any] | None
    pos_label: Any
    threshold: float | None
    logits: bool
    zero_division: float | None
    missing: str
    confidence: float | None
    method: str | None
    seed: int
    approximate: bool
    memory_limit: int | str | None
    threads: int | None
    min_relevance: float | None
    plots: bool
    order: str | None


@dataclass(frozen=True)
class Options:
    calls: tuple[MetricCall, ...] = ()
    """None were named if it is empty."""
    task: str | None = None
    labels: tuple[Label, ...] = ()
    pos_label: Label | None = None
    threshold: float | None = None
    logits: bool = False
    zero_division: float | None = None
    missing: str = "raise"
    confidence: float | None = None
    method: str = "auto"
    seed: int = 0
    approximate: bool = False
    memory_limit: int = DEFAULT_MEMORY
    threads: int | None = None
    min_relevance: float | None = None
    plots: bool = False
    order: str | None = None
    attempt: Literal["labels", "two labels", "regression"] | None = None
    """How a caller that can start again wants untyped numbers read this time."""

    @property
    def resources(self) -> Resources:
        return Resources(self.memory_limit, self.threads or default_threads())

    @property
    def columns(self) -> tuple[str, ...]:
        """The other columns that metrics and plots read."""
        names = [name for call in self.calls for name in call.metric.columns]
        return tuple(dict.fromkeys(names + ([self.order] if self.order and self.plots else [])))

    def meaning(self) -> dict[str, Any]:
        """What must agree for two tallies to merge."""
        free = ("calls", "memory_limit", "threads", "attempt", "plots", "order")
        values = {
            each.name: repr(getattr(self, each.name))
            for each in fields(self)
            if each.name not in free
        }
        return {"metrics": {call.identity for call in self.calls}, **values}


def parse_options(metrics: Metrics, given: Keywords) -> Options:
    if unknown := given.keys() - Keywords.__annotations__.keys():
        raise TypeError(
            f"There is no option {listed(unknown)}. The data are y_true, y_pred, y_score, "
            "sample_weight, by, unit, query and item. An average is part of a name in metrics, as "
            f"in f1_macro. The options are {', '.join(Keywords.__annotations__)}."
        )
    values: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    for name, value in values.items():
        values[name] = _CHECKS[name](name, value)
    asked = (
        []
        if metrics is None
        else [metrics]
        if isinstance(metrics, str) or callable(metrics)
        else metrics
    )
    calls = {call.spelling: call for call in map(parse, asked)}
    if metrics is not None and not calls:
        raise InputError(f"{option('metrics')} is empty. Leave it out to get the usual ones.")
    return Options(tuple(calls.values()), **values)


def _refuse(name: str, value: Any, wanted: str) -> InputError:
    return InputError(f"{option(name)} must be {wanted}, not {quoted(value)}.")


def _one_of(*choices: str) -> Callable[[str, Any], str]:
    def check(name: str, value: Any) -> str:
        if value not in choices:
            raise _refuse(name, value, f"one of {listed(choices)}")
        return value

    return check


def _number(wanted: str, allowed: Callable[[float], bool]) -> Callable[[str, Any], float]:
    def check(name: str, value: Any) -> float:
        if isinstance(value, bool) or not isinstance(value, Real) or not allowed(float(value)):
            raise _refuse(name, value, wanted)
        return float(value)

    return check


def _whole(least: int, most: int) -> Callable[[str, Any], int]:
    def check(name: str, value: Any) -> int:
        if not isinstance(value, Integral) or not least <= int(value) <= most:
            raise _refuse(name, value, f"a whole number from {least} to {most:,}")
        return int(value)

    return check


def _flag(name: str, value: Any) -> bool:
    if value not in (True, False):
        raise _refuse(name, value, "True or False")
    return bool(value)


def _label(name: str, value: Any) -> Label:
    if (label := as_label(value)) is None:
        raise _refuse(name, value, "a whole number, a boolean or text")
    return label


def _labels(name: str, values: Any) -> tuple[Label, ...]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise _refuse(name, values, "a list of labels")
    labels = tuple(_label(name, value) for value in values)
    if len(sort_labels(labels)) < len(labels):
        raise InputError(f"{option(name)} lists a label twice: {listed(labels)}.")
    return labels


def _column(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise InputError(
            f'{name} names a column. With arrays, pass {name}="x", columns={{"x": x}}.'
        )
    return value


def _size(name: str, value: Any) -> int:
    if not (match := _SIZE.fullmatch(str(value))):
        raise _refuse(name, value, "a size such as 256MB or 2GB")
    number, prefix, binary = match.groups()
    size = int(
        float(number) * (1024 if binary else 1000) ** (" kmgt".index((prefix or " ").lower()))
    )
    if size < 1000:
        raise _refuse(name, value, "a size with its unit, such as 256MB")
    return size


_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "task": _one_of(*TASKS),
    "labels": _labels,
    "pos_label": _label,
    "threshold": _number("a number", lambda value: not math.isnan(value)),
    "logits": _flag,
    "zero_division": _number("a finite number or NaN", lambda value: not math.isinf(value)),
    "missing": _one_of("raise", "drop"),
    "confidence": _number("between 0 and 1, such as 0.95", lambda value: 0 < value <= 1 - 1e-9),
    "method": _one_of(*METHODS),
    "seed": _whole(0, 2**63 - 1),
    "approximate": _flag,
    "memory_limit": _size,
    "threads": _whole(1, 1024),
    "min_relevance": _number("a number of 0 or more", lambda value: 0 <= value < math.inf),
    "plots": _flag,
    "order": _column,
}
