"""Means over folds, training seeds and units."""

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sk

import steelyard as sy
from benchmarks import resampling

RANDOM = np.random.default_rng(2)
TRUTH = np.tile(RANDOM.random(200) < 0.4, 3)
SCORES = {name: TRUTH * gap + RANDOM.normal(size=600) for name, gap in (("a", 1), ("b", 1.6))}
REPEAT, FOLD = np.repeat([0, 1, 2], 200), np.concatenate([RANDOM.permutation(200) % 5] * 3)
UNIT = np.tile(np.arange(200), 3)


def areas(model, parts):
    return np.array(
        [
            sk.roc_auc_score(TRUTH[parts == at], SCORES[model][parts == at])
            for at in np.unique(parts)
        ]
    )


def test_folds_get_nadeau_and_bengios_test():
    result = sy.compare(y_true=TRUTH, y_score=SCORES, fold=FOLD, repeat=REPEAT, metrics="roc_auc")
    old, new = (areas(model, 5 * REPEAT + FOLD) for model in "ab")
    stderr = (new - old).std(ddof=1) * np.sqrt(1 / 15 + 1 / 4)
    found = result.difference("roc_auc")
    assert result["roc_auc"] == pytest.approx({"a": old.mean(), "b": new.mean()})
    assert (found.low, found.high) == pytest.approx(stats.t.interval(0.95, 4, found.value, stderr))
    assert found.p == pytest.approx(2 * stats.t.sf(abs(found.value) / stderr, 4))
    assert found.method == "corrected-t"
    assert len(result.estimates) == 2


def test_folds_stream_save_and_slice(tmp_path):
    evaluator = sy.Evaluator("roc_auc", confidence=0.95)
    for rows in np.array_split(np.argsort(FOLD), 4):
        evaluator.update(TRUTH[rows], y_score=SCORES["a"][rows], fold=FOLD[rows], by=REPEAT[rows])
    evaluator.save(tmp_path / "folds.state")
    result = sy.Evaluator.load(tmp_path / "folds.state").compute()
    wanted = areas("a", 5 * REPEAT + FOLD).reshape(3, 5).mean(axis=1)
    assert [each.value for each in result.estimates[1:]] == pytest.approx(wanted)
    assert any("single repeat" in each for each in result.assumptions)


def test_a_fold_with_one_class_leaves_the_mean_undefined_and_says_so():
    fold = np.where(TRUTH, FOLD % 4, FOLD)
    found = sy.evaluate(y_true=TRUTH, y_score=SCORES["a"], fold=fold, metrics="roc_auc").estimates[
        0
    ]
    assert np.isnan(found.value)
    assert "in 1 of the folds, the truth has only one class" in found.note


def test_seeds_add_their_own_variance_to_that_of_the_rows():
    models = {"a": SCORES["a"], "b": SCORES["b"] + np.array([0, 2, 4])[REPEAT] * TRUTH}
    data = {"y_true": TRUTH, "y_score": models, "unit": UNIT, "metrics": "roc_auc"}
    seeds, pooled = (sy.compare(**data, **more).differences[0] for more in ({"repeat": REPEAT}, {}))
    assert seeds.method == "seeds"
    assert seeds.high - seeds.low > 2 * (pooled.high - pooled.low)
    with pytest.raises(sy.InputError, match="repeat needs fold"):
        sy.compare(y_true=TRUTH, y_score=models, repeat=REPEAT)


@pytest.mark.parametrize("learner", resampling.LEARNERS)
def test_equal_learners_are_seldom_called_different(learner):
    assert resampling.false_findings(learner, folds=5, repeats=2, replications=150)[0] <= 0.08


def test_equal_learners_with_random_seeds_are_seldom_called_different():
    with_seeds, pooled = resampling.false_findings_over_seeds(seeds=5, replications=200)
    assert with_seeds <= 0.08
    assert pooled > 0.2


def test_a_mean_over_units_gets_students_t():
    errors, names = np.array(list(SCORES.values())), np.array([f"series {at}" for at in UNIT % 25])
    by_unit = np.sqrt((errors**2).reshape(2, -1, 25).mean(axis=1))
    evaluator, name = sy.Evaluator("rmse(average=unit)", confidence=0.95), "rmse(average=unit)"
    for rows in np.array_split(np.arange(600), 7):
        evaluator.update(
            0.0 * rows, dict(zip("ab", errors[:, rows], strict=True)), unit=names[rows]
        )
    result, wanted = evaluator.compute(), stats.ttest_rel(by_unit[1], by_unit[0])
    found = result.difference(name)
    assert list(result[name].values()) == pytest.approx(by_unit.mean(axis=1))
    assert (found.p, found.low, found.high) == pytest.approx(
        (wanted.pvalue, *wanted.confidence_interval())
    )


def test_a_unit_with_no_value_is_left_out_and_counted():
    truth, guess, image = [1, 1, 0, 0, 1, 0], [1, 0, 0, 0, 1, 0], [1, 1, 2, 2, 3, 3]
    found = sy.evaluate(truth, guess, unit=image, metrics="dice(average=unit)").estimates[0]
    assert found.value == pytest.approx((2 / 3 + 1) / 2)
    assert "leaves out 1 of the units" in found.note
    with pytest.raises(sy.InputError, match="Name their column with unit"):
        sy.evaluate(truth, guess, metrics="dice(average=unit)")
