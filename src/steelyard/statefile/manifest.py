"""The manifest of format version 1. Files in this form must load for ever: only add versions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from steelyard.statefile.archive import Damaged


@dataclass(frozen=True)
class Named:
    """An object with any keys, whose values all have one form."""

    form: Any


MOST_COLUMNS = 2**22
MOST_PAIRS = 20_000
"""Of a model and a metric. Each costs time to plan, though it may take no room in a file."""
_COUNT = range(2**63)
_LABEL = (int, str)
_FLOAT = (float, int, "inf", "-inf", "nan", None)
_ARRAY = {"member": str, "sha256": str}
_COLUMNS = {
    "width": range(MOST_COLUMNS + 1),
    "names": [str],
    "type": ("text", "float", "whole", "list", "unknown"),
}
_OUTPUTS = [{"model": str, **_COLUMNS}]
_SCALAR = (None, bool, int, float, str)

OPTIONS = {
    "task": (str, None),
    "labels": [_LABEL],
    "pos_label": (*_LABEL, None),
    "threshold": _FLOAT,
    "logits": bool,
    "zero_division": _FLOAT,
    "missing": str,
    "confidence": _FLOAT,
    "method": str,
    "seed": _COUNT,
    "approximate": bool,
    "min_relevance": _FLOAT,
    "plots": bool,
    "order": (str, None),
}
FLOAT_OPTIONS = [name for name, form in OPTIONS.items() if form is _FLOAT]

_MANIFEST = {
    "metrics": [
        {
            "spelling": str,
            "name": str,
            "custom": bool,
            "average": (str, None),
            "threshold": _FLOAT,
            "arguments": Named(_SCALAR),
        }
    ],
    "options": OPTIONS,
    "numbers_read_as": ("labels", "two labels", "regression", None),
    "data": (
        None,
        {
            "family": str,
            "truth": _COLUMNS,
            "predictions": _OUTPUTS,
            "scores": _OUTPUTS,
            "by": [[str]],
            "unit": (str, None),
            "query": bool,
            "item": bool,
            "judged": bool,
        },
    ),
    "shards": [str],
    "rows_given": _COUNT,
    "labels": [_LABEL],
    "classes": [_LABEL],
    "facts": [{"model": str, "fact": str, "count": _COUNT}],
    "queries": (None, _ARRAY),
    "breakdowns": [
        {
            "slices": [[_SCALAR]],
            "rows": _ARRAY,
            "tallies": [
                {
                    "model": str,
                    "with_baseline": bool,
                    "kind": str,
                    "settings": Named((*_SCALAR, [str])),
                    "arrays": Named(_ARRAY),
                }
            ],
        }
    ],
}


def check_form(manifest: dict[str, Any]) -> None:
    if (place := _misfit(manifest, _MANIFEST)) is not None:
        raise Damaged(f"manifest{place} is missing, or of the wrong type")


def _misfit(value: Any, form: Any) -> str | None:
    """The first place at which a value is not of a form. A tuple offers a choice of forms."""
    if isinstance(form, tuple):
        places = [_misfit(value, choice) for choice in form]
        return None if None in places else places[-1]
    parts: Any
    if isinstance(form, list) and isinstance(value, list):
        parts = ((f"[{index}]", item, form[0]) for index, item in enumerate(value))
    elif isinstance(form, dict) and isinstance(value, dict):
        parts = ((f".{key}", value.get(key, ...), each) for key, each in form.items())
    elif isinstance(form, Named) and isinstance(value, dict):
        parts = ((".*", item, form.form) for item in value.values())
    elif isinstance(form, range):
        return None if type(value) is int and value in form else ""
    else:
        return None if type(value) is form or value == form else ""
    for step, item, each in parts:
        if (place := _misfit(item, each)) is not None:
            return step + place
    return None
