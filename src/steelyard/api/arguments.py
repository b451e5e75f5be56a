"""The data arguments that `evaluate`, `compare`, `gate` and `choose_threshold` share."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from steelyard.engines.job import Progress
from steelyard.engines.partitions import engine_of
from steelyard.errors import InputError
from steelyard.inputs.convert import column_names
from steelyard.inputs.roles import ROLES, ColumnKeywords, Role
from steelyard.plan.options import OPTIONS, Keywords, Metrics, Options, parse_options


class Arguments(Keywords, ColumnKeywords, total=False):
    """For type checkers: the keywords of `evaluate`. Roles are arrays, or a table's columns."""

    y_score: object
    sample_weight: object
    id: str | None
    qrels: object
    encoding: str | None
    separator: str | None
    decimal: str | None
    sheet: str | None
    scheduler: object


@dataclass(frozen=True)
class Request:
    table: Any
    """None if the other arguments are arrays."""
    roles: Mapping[Role, object]
    """The arrays, or the names of the columns, of each role that was given."""
    by: object = None
    columns: Mapping[str, object] | None = None
    id: str | None = None
    qrels: object = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    scheduler: object = None
    apart: bool = False
    """Each of several tables is a model of its own."""
    progress: Progress | None = None
    command: str | None = None


_OWN = Arguments.__annotations__.keys() - OPTIONS.keys() - ROLES.keys()
_OF_TABLES = ("id", "qrels", "scheduler", "encoding", "separator", "decimal", "sheet")


def parse_request(
    data: object, y_true: object, y_pred: object, metrics: Metrics, arguments: Mapping[str, Any]
) -> tuple[Request, Options]:
    """The command line adds `_terminal`: the `progress` and `command` of a `Request`."""
    arguments = dict(arguments)
    terminal, y_score = arguments.pop("_terminal", {}), arguments.get("y_score")
    # Scores are never text, so text there names columns.
    named = terminal or names_columns(y_score) or isinstance(y_pred, str)
    # As in scikit-learn, the truth and the predictions may come first.
    if data is not None and not named:
        if y_true is None and y_pred is not None and not _is_table(data, None, y_pred):
            data, y_true = None, data
        elif y_pred is None and not _is_table(data, y_true, y_score, arguments.get("qrels")):
            data, y_true, y_pred = None, data, y_true
        elif y_pred is not None and not (names_columns(y_true) or _is_table(data, y_true, y_pred)):
            raise InputError(
                "Three arrays were given. After y_true and y_pred, name each argument."
            )
    arguments |= {"y_true": y_true, "y_pred": y_pred}
    roles = {role: arguments.pop(name, None) for name, role in ROLES.items()}
    roles = {role: value for role, value in roles.items() if value is not None}
    own = {name: value for name, value in arguments.items() if name in _OWN}
    options = {name: value for name, value in arguments.items() if name not in _OWN}
    if data is None and (stray := [name for name in _OF_TABLES if own.get(name) is not None]):
        raise InputError(f"{stray[0]} needs a table, as the first argument.")
    if data is not None and own.get("columns") is not None:
        raise InputError("columns is for arrays. A table's own columns are read by their names.")
    checked = parse_options(metrics, {"confidence": 0.95, "plots": True, **options})
    return Request(data, roles, **own, **terminal), checked


def _is_table(data: Any, y_true: Any = None, y_score: object = None, qrels: object = None) -> bool:
    if (
        isinstance(data, str | os.PathLike | Mapping)
        or engine_of(data)
        or qrels is not None
        or isinstance(y_true, str)
    ):
        return True
    if isinstance(data, list | tuple):
        paths = bool(data) and isinstance(data[0], str | os.PathLike) and os.path.exists(data[0])
        return paths and names_columns(y_true) and not os.path.exists(y_true[0])
    # A frame that comes first is the truth only if what follows is no column's name.
    named = [value for value in (y_true, y_score) if value is not None]
    framed = bool(column_names(data)) or not hasattr(data, "__array__")
    return framed and all(map(names_columns, named))


def names_columns(value: object) -> bool:
    if isinstance(value, Mapping):
        return all(map(names_columns, value.values()))
    if isinstance(value, list | tuple):
        return bool(value) and all(isinstance(each, str) for each in value)
    return isinstance(value, str)
