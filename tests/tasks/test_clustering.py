"""Clustering scores against scikit-learn."""

import numpy as np
import pytest
from pytest import approx
from sklearn import metrics as sk

import steelyard as sy
from steelyard.compat import sklearn as drop_in

NAMES = [
    "adjusted_rand", "normalized_mutual_info", "adjusted_mutual_info", "homogeneity",
    "completeness", "v_measure",
]  # fmt: skip


def clusters(size, classes, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.integers(0, classes, size)
    return truth, np.where(rng.random(size) < 0.6, truth // 2, rng.integers(-1, classes, size))


@pytest.mark.parametrize(("size", "classes"), [(12, 3), (500, 8), (3000, 400)])
def test_the_scores_equal_scikit_learns_over_shards_and_slices(size, classes):
    truth, found = clusters(size, classes)
    names, half, evaluator = (
        np.char.add("c", found.astype(str)),
        np.arange(size) % 2,
        sy.Evaluator(NAMES),
    )
    for rows in np.array_split(np.arange(size), 3):
        shard = sy.Evaluator(NAMES)
        shard.update(truth[rows], names[rows], by={"half": half[rows]})
        evaluator.merge(shard)
    result = evaluator.compute()
    for name in NAMES:
        oracle = getattr(sk, f"{name}_score")
        assert result[name] == approx(oracle(truth, found), abs=1e-10), name
        odd = result.estimate(name, slice={"half": 1}).value
        assert odd == approx(oracle(truth[1::2], found[1::2]), abs=1e-10), name


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "pair",
    [
        clusters(200, 5),
        ([0, 0, 0], [1, 1, 1]),
        ([0, 1, 2], [2, 0, 1]),
        ([0, 0, 0], [0, 1, 2]),
        ([7], [7]),
    ],
)
def test_the_drop_in_equals_scikit_learn_at_the_limits_too(name, pair):
    function = f"{name}_score"
    assert getattr(drop_in, function)(*pair) == approx(getattr(sk, function)(*pair), abs=1e-10)


def test_the_default_evaluation_has_intervals():
    truth, found = clusters(2000, 6)
    estimate = sy.evaluate(y_true=truth, y_pred=found, task="clustering").estimate("adjusted_rand")
    assert estimate.low < sk.adjusted_rand_score(truth, found) < estimate.high
