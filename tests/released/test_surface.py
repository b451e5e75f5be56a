"""What the first release offered must stay. `surface.json` was written by it: never remake it."""

import inspect
import json
from pathlib import Path

import pytest

import steelyard as sy
from tests.released import surface

RELEASED = json.loads(Path(__file__).with_name("surface.json").read_text())


def test_every_public_name_remains():
    assert set(RELEASED["names"]) - surface.public_objects().keys() == set()


@pytest.mark.parametrize("name", RELEASED["signatures"])
def test_every_released_call_still_binds(name):
    function = surface.public_objects()[name]
    now = {each[0]: (place, *each[1:]) for place, each in enumerate(surface.parameters(function))}
    kinds = [each.kind for each in inspect.signature(function).parameters.values()]
    for place, (parameter, kind, default) in enumerate(RELEASED["signatures"][name]):
        if parameter not in now:
            assert kind == "KEYWORD_ONLY" and inspect.Parameter.VAR_KEYWORD in kinds, parameter
            continue
        new_place, new_kind, new_default = now.pop(parameter)
        assert default in (None, new_default), parameter
        assert kind == "KEYWORD_ONLY" or (new_place, new_kind) == (place, kind), parameter
    assert [parameter for parameter, (*_, default) in now.items() if default is None] == []


def test_every_released_keyword_is_accepted():
    sy.Evaluator("f1", **dict.fromkeys(RELEASED["evaluator keywords"]))
    keywords = dict.fromkeys(RELEASED["evaluate keywords"])
    assert sy.evaluate(y_true=[0, 1], y_pred=[0, 1], metrics="f1", **keywords)["f1"] == 1
    evaluator = sy.Evaluator("f1")
    update = RELEASED["signatures"]["steelyard.Evaluator.update"][3:]
    evaluator.update([0, 1], [0, 1], **{name: None for name, *_ in update})
    assert evaluator.compute()["f1"] == 1


def test_every_flag_remains():
    now = surface.flags()
    assert {name: set(old) - set(now[name]) for name, old in RELEASED["flags"].items()} == {
        name: set() for name in RELEASED["flags"]
    }


@pytest.mark.parametrize("name", RELEASED["json keys"])
def test_json_keys_and_csv_columns_remain(name):
    words, columns = surface.COMMANDS[name], RELEASED["csv columns"][name]
    assert set(RELEASED["json keys"][name]) - set(surface.json_keys(words)) == set()
    assert surface.csv_columns(words)[: len(columns)] == columns


def test_every_metric_name_still_parses():
    assert RELEASED["metrics"].keys() - surface.metric_names().keys() == set()
