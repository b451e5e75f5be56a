"""A listing of all that a program can depend on: names, signatures, flags and output keys."""

import contextlib
import dataclasses
import importlib
import inspect
import io
import json
from pathlib import Path

import typer

from steelyard import cli

DATA = Path(__file__).resolve().parents[2] / "examples/data"
MODULES = ("steelyard", "steelyard.compat.sklearn", "steelyard.compat.tf")
_CANCER = [str(DATA / "cancer.csv"), "--true", "diagnosis", "--pos-label", "malignant"]
_ONE, _TWO = ["--score", "bayes"], ["--score", "bayes", "--score", "logistic"]
_RUN = [str(DATA / "search_pixels.run"), "--qrels", str(DATA / "search.qrels")]
COMMANDS = {
    "evaluate": ["evaluate", *_CANCER, *_ONE, "-m", "f1,confusion_matrix,roc_curve"],
    "evaluate approximate": ["evaluate", *_CANCER, *_ONE, "-m", "roc_auc", "--approximate"],
    "evaluate per query": ["evaluate", *_RUN, "--per-query"],
    "compare": ["compare", *_CANCER, *_TWO],
    "gate": ["gate", *_CANCER, *_TWO, "--require", "f1 >= baseline"],
    "threshold": ["threshold", *_CANCER, *_ONE, "--maximize", "f1"],
    "explain": ["explain", "f1"],
    "metrics": ["metrics"],
}


def parameters(function):
    """Each named parameter's name, kind and default."""
    return [
        [each.name, each.kind.name, None if each.default is each.empty else repr(each.default)]
        for each in inspect.signature(function).parameters.values()
        if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
    ]


def public_objects():
    """Every public name with its object, and the public members of each class."""
    found = {}
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            owner = found[f"{module.__name__}.{name}"] = getattr(module, name)
            if not inspect.isclass(owner) or issubclass(owner, Exception):
                continue
            members = {each: getattr(owner, each) for each in dir(owner) if each[0] != "_"}
            if dataclasses.is_dataclass(owner):
                members |= dict.fromkeys(each.name for each in dataclasses.fields(owner))
            found |= {f"{module.__name__}.{name}.{key}": each for key, each in members.items()}
    found["steelyard.Evaluator.__init__"] = found["steelyard.Evaluator"].__init__
    return found


def flags():
    commands = typer.main.get_command(cli.app).commands
    return {
        name: sorted(flag for each in command.params for flag in each.opts if flag[0] == "-")
        for name, command in commands.items()
    }


def printed(words):
    out = io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.suppress(SystemExit):
        cli.main(words)
    return out.getvalue()


def key_paths(value, prefix=""):
    if isinstance(value, list):
        return {path for item in value for path in key_paths(item, prefix)}
    if not isinstance(value, dict):
        return set()
    return {
        path for key in value for path in (prefix + key, *key_paths(value[key], f"{prefix}{key}."))
    }


def json_keys(words):
    return sorted(key_paths(json.loads(printed([*words, "--format", "json"]))))


def csv_columns(words):
    return printed([*words, "--format", "csv"]).partition("\n")[0].split(",")


def metric_names():
    """Each name and alias, with the metric that it means."""
    listed = json.loads(printed(["metrics", "--format", "json"]))
    return {name: each["name"] for each in listed for name in (each["name"], *each["aliases"])}
