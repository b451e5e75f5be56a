import pickle

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import steelyard as sy
from steelyard.kernels import compiler
from steelyard.kernels.ordering import count_before
from steelyard.tallies.sorted import store


def rows(size, decimals, seed=0):
    random = np.random.default_rng(seed)
    truth = random.integers(2, size=size)
    truth[:2] = 0, 1
    return truth, random.normal(truth, 1).round(decimals)


@pytest.mark.parametrize("mode", ["compiled", "interpreted"])
@pytest.mark.parametrize("spread", [1, 5, 10_000])
def test_pairs_are_counted_as_by_comparing_each(monkeypatch, mode, spread):
    monkeypatch.setattr(compiler, "forced", mode)
    random = np.random.default_rng(spread)
    for sizes in [(0, 3), (3, 0), (1, 1), (33, 2), (100, 7), (70, 900), (200, 200)]:
        few, many = (np.sort(random.integers(-spread, spread, size)) for size in sizes)
        expected = (many < few[:, None]).sum(), (many == few[:, None]).sum()
        assert count_before(few, many) == expected


@pytest.mark.parametrize("decimals", [0, 9])
@pytest.mark.parametrize("batch", [40, 5000])
def test_each_reading_of_a_stream_is_the_auc_so_far(decimals, batch):
    truth, score = rows(15 * batch, decimals)
    evaluator = sy.Evaluator("roc_auc")
    for stop in range(batch, truth.size + 1, batch):
        evaluator.update(truth[stop - batch : stop], y_score=score[stop - batch : stop])
        expected = roc_auc_score(truth[:stop], score[:stop])
        assert evaluator.compute()["roc_auc"] == pytest.approx(expected, rel=1e-13)


def test_later_readings_do_not_sort_every_row_again(monkeypatch):
    truth, score = rows(300, 9)
    evaluator = sy.Evaluator("gini")
    evaluator.update(truth[:200], y_score=score[:200])
    evaluator.compute()
    monkeypatch.delattr(store, "sorted_chunks")
    evaluator.update(truth[200:], y_score=score[200:])
    assert evaluator.compute()["gini"] == pytest.approx(2 * roc_auc_score(truth, score) - 1)


@pytest.mark.parametrize("event", ["reset", "merge", "weights", "spill", "pickle"])
def test_readings_stay_right_whatever_happens_between_them(event):
    (truth, score), (more_truth, more_score) = rows(100, 1), rows(3000, 1, seed=1)
    weight = np.full(3000, 2.0 if event == "weights" else 1.0)
    evaluator, other = (sy.Evaluator("roc_auc", memory_limit="20kB") for _ in range(2))
    evaluator.update(truth, y_score=score)
    evaluator.compute(), evaluator.compute()
    size = 3000 if event == "spill" else 200
    more_truth, more_score, weight = more_truth[:size], more_score[:size], weight[:size]
    if event == "reset":
        evaluator.reset()
        truth, score = truth[:0], score[:0]
    if event == "pickle":
        evaluator = pickle.loads(pickle.dumps(evaluator))
    target = other if event == "merge" else evaluator
    target.update(more_truth, y_score=more_score, sample_weight=weight)
    evaluator.merge(other)
    expected = roc_auc_score(
        np.append(truth, more_truth),
        np.append(score, more_score),
        sample_weight=np.append(np.ones(truth.size), weight),
    )
    assert [evaluator.compute()["roc_auc"] for _ in range(2)] == pytest.approx([expected] * 2)
