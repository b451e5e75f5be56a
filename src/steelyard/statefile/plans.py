"""What was asked for, and of which columns, to and from a manifest."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import Any

from steelyard.errors import InputError, option, quoted
from steelyard.inputs.roles import Role
from steelyard.inputs.schema import ColumnType, Schema
from steelyard.metrics import registry
from steelyard.metrics.parse import MetricCall
from steelyard.plan import Plan
from steelyard.plan.options import Keywords, Options, parse_options
from steelyard.statefile.archive import Damaged
from steelyard.statefile.manifest import FLOAT_OPTIONS, MOST_COLUMNS, MOST_PAIRS, OPTIONS
from steelyard.tallies.stored import scalar


def described(options: Options, plan: Plan | None) -> dict[str, Any]:
    _check_size(len(options.calls), len(plan.schema.models) if plan else 1)
    values = {name: getattr(options, name) for name in OPTIONS}
    return {
        "metrics": list(map(_metric, options.calls)),
        "options": values | {name: scalar(values[name]) for name in FLOAT_OPTIONS},
        "numbers_read_as": options.attempt,
        "data": plan and _data(plan),
    }


def _check_size(metrics: int, models: int) -> None:
    if max(metrics, 1) * max(models, 1) > MOST_PAIRS:
        raise InputError(f"A state file holds at most {MOST_PAIRS:,} pairs of model and metric.")


def _metric(call: MetricCall) -> dict[str, Any]:
    return {
        "spelling": call.spelling,
        "name": call.metric.name,
        "custom": not call.metric.built_in,
        "average": call.average,
        "threshold": scalar(call.threshold),
        "arguments": {name: scalar(value) for name, value in call.arguments},
    }


def _data(plan: Plan) -> dict[str, Any]:
    schema = plan.schema
    return {
        "family": plan.family.name,
        "truth": _columns(schema.truth),
        "predictions": [{"model": model, **_columns(shape)} for model, shape in schema.predictions],
        "scores": [{"model": model, **_columns(shape)} for model, shape in schema.scores],
        "by": schema.by,
        "unit": schema.unit,
        "query": Role.QUERY in schema.shared,
        "item": Role.ITEM in schema.shared,
        "judged": schema.judged,
    }


def _columns(shape: ColumnType) -> dict[str, Any]:
    if shape.width > MOST_COLUMNS:
        raise InputError(f"A state file holds at most {MOST_COLUMNS:,} columns of a matrix.")
    return {"width": shape.width, "names": shape.names, "type": shape.kind}


def restored_options(manifest: dict[str, Any], resources: Keywords) -> Options:
    """They go through the checks that a caller's do."""
    saved = manifest["metrics"]
    _check_size(len(saved), 1)
    for metric in saved:
        if metric["custom"] and not registry.find(metric["name"]):
            raise InputError(
                f"It needs the custom metric {quoted(metric['name'])}, whose code no state file "
                "holds. Declare it first: import the file that does, or name that with --plugin."
            )
    values: Any = {name: manifest["options"][name] for name in OPTIONS}
    values |= {name: float(str(values[name])) for name in FLOAT_OPTIONS if values[name] is not None}
    options = parse_options([metric["spelling"] for metric in saved] or None, values | resources)
    if len(options.calls) != len(saved):
        raise Damaged("it lists a metric twice")
    for metric, now in zip(saved, map(_metric, options.calls), strict=True):
        for key in (key for key in now if metric[key] != now[key]):
            raise InputError(
                f"The metric {quoted(metric['spelling'])} has changed since it was saved, in "
                f"{quoted(key)}: {json.dumps(metric[key])} then, and {json.dumps(now[key])} now."
            )
    return replace(options, attempt=manifest["numbers_read_as"])


def restored_plan(data: dict[str, Any], options: Options) -> Plan:
    outputs = [
        tuple((each["model"], _shape(each)) for each in data[role])
        for role in ("predictions", "scores")
    ]
    by = tuple(map(tuple, data["by"]))
    if (
        not any(outputs)
        or any(len(dict(models)) < len(models) for models in outputs)
        or not all(shape.width for models in outputs for _, shape in models)
        or not all(by)
    ):
        raise Damaged(f"its models, or its columns of {option('by')}, are empty or repeated")
    shared = {Role.TRUTH: _shape(data["truth"])}
    shared |= {role: ColumnType(1) for role in (Role.QUERY, Role.ITEM) if data[role]}
    if unit := data["unit"]:
        shared[Role.UNIT] = ColumnType(1, () if unit == Role.UNIT else (unit,))
    by_role = zip((Role.PREDICTION, Role.SCORE), outputs, strict=True)
    schema = Schema(shared, {role: own for role, own in by_role if own}, by, data["judged"])
    _check_size(len(options.calls), len(schema.models))
    plan = Plan(options, schema)
    if plan.family.name != data["family"]:
        raise Damaged(f"its columns are for {plan.family.name}, not {quoted(data['family'])}")
    return plan


def _shape(columns: dict[str, Any]) -> ColumnType:
    return ColumnType(columns["width"], tuple(columns["names"]), columns["type"])
