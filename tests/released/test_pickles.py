"""Pickles that the first release wrote. Never make them again: users hold files like these."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics as sklearn

import steelyard as sy
from tests.released import custom_metrics, objects
from tests.statefile.cases import CASES, EARLY, LATE, ROWS

FOLDER = Path(__file__).with_name("pickles")
BUILT_IN = [name for name in CASES if name != "custom"]


def loaded(name):
    return pickle.loads((FOLDER / f"{name}.pickle").read_bytes())


def values(evaluator):
    return pytest.approx(evaluator.compute().to_floats(), rel=1e-9, abs=1e-13, nan_ok=True)


@pytest.mark.parametrize("name", BUILT_IN)
def test_an_evaluator_loads_continues_and_merges(name):
    case = CASES[name]
    old, continued, merged = (loaded(f"evaluator-{name}") for _ in range(3))
    continued.update(**case.arguments(LATE))
    merged.merge(case.of(LATE))
    new = case.of(LATE)
    new.merge(old)
    assert old.compute().to_floats() == values(case.of(EARLY))
    for each in (continued, merged, new):
        assert each.compute().to_floats() == values(case.of(ROWS))


def test_an_evaluator_with_no_rows_keeps_its_options():
    evaluator = loaded("evaluator-empty")
    evaluator.update(ROWS.y, y_score=ROWS.new)
    assert evaluator.compute()["f1"] == pytest.approx(sklearn.f1_score(1 - ROWS.y, ROWS.new >= 0.5))


def test_a_custom_metric_travels_inside_the_pickle():
    errors, counts = loaded("evaluator-mase"), loaded("evaluator-profit")
    errors.update(**custom_metrics.mase_batch(LATE))
    counts.update(LATE.y, y_score=LATE.new)
    (_, fp), (_, tp) = sklearn.confusion_matrix(ROWS.y, ROWS.new >= 0.5)
    mase = np.mean(abs(ROWS.amount - ROWS.forecast) / (2 * ROWS.weight))
    assert errors.compute()["mase(season=2)"] == pytest.approx(mase)
    assert counts.compute()["profit"] == 40 * tp - 5 * fp


def test_a_saved_custom_metric_keeps_a_name_that_became_built_in():
    custom_metrics.declare()
    evaluator = sy.Evaluator.load(FOLDER / "mase.state")
    evaluator.update(**custom_metrics.mase_batch(LATE))
    mase = np.mean(abs(ROWS.amount - ROWS.forecast) / (2 * ROWS.weight))
    assert evaluator.compute()["mase(season=2)"] == pytest.approx(mase)


@pytest.mark.parametrize("name", objects.TF_METRICS)
def test_a_tensorflow_metric_loads_continues_and_merges(name):
    continued, merged = loaded("tf")[name], loaded("tf")[name]
    fresh = objects.tf_metric(name, objects.FIRST_HALF)
    for metric in (continued, fresh):
        metric.update(*objects.tf_batch(name, objects.SECOND_HALF))
    merged.merge(objects.tf_metric(name, objects.SECOND_HALF))
    assert continued.name == f"my_{name}"
    np.testing.assert_allclose([continued.result(), merged.result()], [fresh.result()] * 2)


def test_scorers_score_as_new_ones_do():
    old = loaded("scorers")
    custom_metrics.declare()
    for name, new in (objects.scorers() | {"profit": objects.scorer("profit")}).items():
        assert objects.score_with(old[name]) == objects.score_with(new)
    assert old["log_loss"].get_metadata_routing().score.requests == {"sample_weight": True}


def test_a_custom_sum_ratio_and_function_of_all_rows_continue_and_merge():
    continued, merged = loaded("evaluator-custom"), custom_metrics.of_every_tally()
    for each in (continued, merged):
        each.update(**custom_metrics.every_tally_batch(LATE))
    merged.merge(loaded("evaluator-custom"))
    error = ROWS.forecast - ROWS.amount
    expected = {
        "overshoot": error.clip(0).sum(),
        "error_per_weight(power=2)": (error**2).sum() / ROWS.weight.sum(),
        "worst_in_south": error[ROWS.region == "south"].abs().max(),
    }
    for each in (continued, merged):
        assert dict(each.compute()) == pytest.approx(expected)


def test_a_subclass_whose_scores_had_spilled_to_disk_continues():
    evaluator = loaded("evaluator-spilled")
    assert type(evaluator) is custom_metrics.Checkpointed
    evaluator.update(LATE.y, y_score=LATE.new, by=LATE.region, sample_weight=LATE.weight)
    result = evaluator.compute()
    for region, rows in ROWS.groupby("region"):
        expected = sklearn.roc_auc_score(rows.y, rows.new, sample_weight=rows.weight)
        assert result.estimate("roc_auc", slice={"region": region}).value == pytest.approx(expected)


def test_an_old_evaluator_is_not_counted_twice():
    with pytest.raises(sy.InputError, match="twice"):
        loaded("evaluator-binary").merge(loaded("evaluator-binary"))


def test_results_and_their_parts_load():
    old = loaded("results")
    auc = {model: sklearn.roc_auc_score(EARLY.y, EARLY[model]) for model in ("old", "new")}
    assert type(old["stream"]) is sy.Result
    assert old["stream"]["f1"] == pytest.approx(sklearn.f1_score(EARLY.y, EARLY.new >= 0.5))
    assert old["compared"]["roc_auc"] == pytest.approx(auc)
    assert old["estimate"].value == pytest.approx(auc["new"])
    assert old["difference"].value == pytest.approx(auc["new"] - auc["old"])
    assert old["matrix"].tolist() == sklearn.confusion_matrix(EARLY.y, EARLY.new >= 0.5).tolist()
    assert old["gate"] and old["gate"].to_dict()["checks"][0]["outcome"] == "passed"
    best = max(sklearn.f1_score(EARLY.y, EARLY.new >= cut) for cut in EARLY.new)
    assert sklearn.f1_score(EARLY.y, EARLY.new >= old["threshold"].threshold) == best
    assert all(map(repr, old.values()))


def test_the_drop_ins_functions_load_as_a_pickled_make_scorer_holds_them():
    from steelyard.compat import sklearn as drop_in

    assert [each is getattr(drop_in, each.__name__) for each in loaded("drop-in")] == [True] * 47
