"""States with few slices wait to be merged into one with many, which must change no result."""

import numpy as np
import pytest
from sklearn.metrics import f1_score

import steelyard as sy
from steelyard import state
from steelyard.inputs import groups


def test_small_updates_and_shards_after_a_large_one_equal_one_pass():
    rng, evaluator = np.random.default_rng(0), sy.Evaluator("f1_macro")
    truth, predicted = rng.integers(0, 3, (2, 4000)) + (np.arange(4000) > 3500)
    by = rng.integers(0, 300, 4000)
    for rows in np.split(np.arange(4000), range(3000, 4000, 10)):
        target = evaluator if rows[0] % 20 else sy.Evaluator("f1_macro")
        target.update(truth[rows], predicted[rows], by=by[rows])
        if target is not evaluator:
            evaluator.merge(target)
    with pytest.raises(sy.InputError, match="merged already"):
        evaluator.merge(evaluator)
    found = {each.slice.get("by"): each.value for each in evaluator.compute().estimates}
    assert found.pop(None) == pytest.approx(f1_score(truth, predicted, average="macro"))
    for value in range(0, 300, 7):
        own = by == value
        assert found[value] == pytest.approx(f1_score(truth[own], predicted[own], average="macro"))


def test_the_update_that_passes_the_limit_on_slices_is_the_one_refused(monkeypatch):
    for module in (state, groups):
        monkeypatch.setattr(module, "MOST_SLICES", 50)
    evaluator = sy.Evaluator("mae")
    evaluator.update(np.ones(49), np.zeros(49), by=np.arange(49))
    evaluator.update([1.0], [0.0], by=[49])
    with pytest.raises(sy.InputError, match="more than 50 slices"):
        evaluator.update([9.0], [0.0], by=[50])
    assert evaluator.compute()["mae"] == 1
