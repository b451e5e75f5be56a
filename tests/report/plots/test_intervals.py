import numpy as np
import pytest
from scipy import stats

import steelyard as sy


def names(figure):
    return [text.get_text() for text in figure.axes[0].get_yticklabels()]


def test_a_models_bar_is_its_interval():
    guesses = {"old": np.arange(50) < 30, "new": np.arange(50) < 45}
    figure = sy.compare(y_true=np.ones(50, bool), y_pred=guesses, metrics="accuracy").plot("models")
    assert names(figure) == ["old", "new"]
    for bar, right in zip(figure.axes[0].collections, (30, 45), strict=True):
        interval = stats.binomtest(right, 50).proportion_ci(method="wilson")
        assert bar.get_segments()[0][:, 0] == pytest.approx(tuple(interval))


@pytest.mark.parametrize("metric", ["mae", "r2", "bias"])
def test_slices_come_worst_first_whichever_way_is_better(metric):
    truth, error = np.tile([0.5, 9.5], 3), np.repeat([1, -3, 2], 2)
    result = sy.evaluate(y_true=truth, y_pred=truth + error, by=list("aabbcc"), metrics=metric)
    assert names(result.plot("slices")) == ["b", "c", "a"]


def test_tiny_slices_do_not_crowd_out_a_large_bad_one():
    shop = [*map(str, range(100)), *["large"] * 40]
    error = np.repeat([9.5, 2.5], [100, 40])
    result = sy.evaluate(y_true=np.zeros(140), y_pred=error, by={"shop": shop}, metrics="mae")
    shown = names(result.plot("slices", most=5))
    assert (len(shown), shown[-1]) == (5, "large")
