import csv
import json

import numpy as np
import pytest

import steelyard as sy
from steelyard.report.records import as_csv, for_json


@pytest.fixture(scope="module")
def result():
    return sy.compare(
        y_true=[1, 1, 0, 0], y_pred={"old": [1, 0, 1, 1], "new": [1, 1, 0, 1]},
        by={"city": ["a", "a", None, None]}, metrics="accuracy",
    )  # fmt: skip


def test_the_flat_dict_has_a_plain_float_for_each_value(result):
    floats = result.to_floats()
    assert floats == {
        "old/accuracy": 0.25,
        "new/accuracy": 0.75,
        "old/accuracy/city=a": 0.5,
        "new/accuracy/city=a": 1.0,
        "old/accuracy/city=(missing)": 0.0,
        "new/accuracy/city=(missing)": 0.5,
    }
    assert set(map(type, floats.values())) == {float}


def test_the_flat_dict_of_one_model_names_metrics_and_labels():
    metrics = ["accuracy", "recall(average=none)"]
    assert sy.evaluate(y_true=list("aab"), y_pred=list("abb"), metrics=metrics).to_floats() == {
        "accuracy": 2 / 3,
        "recall(average=none)/a": 0.5,
        "recall(average=none)/b": 1.0,
    }


def test_frames_hold_each_difference_beside_its_value(result):
    expected = [("old", "", 0.25, None), ("new", "", 0.75, 0.5)]
    columns = ["model", "slice", "value", "difference"]
    assert result.to_polars().select(columns).rows()[:2] == expected
    frame = result.to_pandas()
    assert frame[columns].iloc[1].tolist() == list(expected[1])
    assert frame.shape == result.to_polars().shape
    assert len(frame) == 6


def test_an_undefined_value_is_null_in_json():
    result = sy.evaluate(y_true=[1, 0], y_pred=[0, 0], metrics="precision")
    assert (
        json.loads(json.dumps(result.to_dict(), allow_nan=False))["estimates"][0]["value"] is None
    )


@pytest.mark.parametrize("separator", ",;")
@pytest.mark.parametrize("text", ["=1+1", "+A1", "-A1", "@A1", " =A1", "\t=A1", "a;=A1", "a\n=A1"])
def test_no_cell_of_text_starts_like_a_formula(text, separator):
    rows = csv.reader(as_csv({"label": [text], "n": [1]}).splitlines(), delimiter=separator)
    assert not [cell for row in rows for cell in row if cell.strip().startswith(tuple("=+-@"))]


def test_numbers_stay_exact_numbers_in_csv():
    assert as_csv({"value": [-1 / 3, float("nan")], "label": [-1, "猫"]}).splitlines() == [
        "value,label",
        "-0.3333333333333333,-1",
        ",猫",
    ]


def test_the_command_guards_models_slices_and_labels_in_csv(command, tmp_path):
    (path := tmp_path / "rows.csv").write_text("y,=p,@by\n=a,=a,x\n+b,=a,x\n")
    metrics = "recall(average=none),confusion_matrix"
    status, out = command(
        "evaluate", path, "--true", "y", "--pred", "=p", "--by", "@by", "-m", metrics,
        "--format", "csv",
    )  # fmt: skip
    cells = {cell for row in csv.reader(out.splitlines()) for cell in row}
    assert status == 0
    assert {"'=p", "'=a", "'+b", "'@by = x"} <= cells
    assert not any(cell.startswith(tuple("=+@")) for cell in cells)


@pytest.mark.parametrize("approximate", [False, True])
def test_the_json_holds_the_same_entries_as_the_result(scored, approximate):
    truth, old, new = scored
    result = sy.compare(
        y_true=truth, y_score={"old": old, "new": new}, by=np.minimum(np.arange(300), 2),
        metrics=["roc_auc", "recall(average=none)"], approximate=approximate,
    )  # fmt: skip
    printed = result.to_dict()
    assert json.dumps(printed["estimates"]) == json.dumps(for_json(result.estimates))
    assert json.dumps(printed["differences"]) == json.dumps(for_json(result.differences))
