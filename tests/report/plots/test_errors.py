import numpy as np
import polars as pl

import steelyard as sy

TRUTH, GUESS = [1.5, 2.0, 4.0], [1.0, 3.0, 4.0]


def points(figure, line=0):
    return figure.axes[0].lines[line].get_xydata().tolist()


def test_the_scatter_has_actual_across_and_residuals_are_actual_minus_predicted():
    result = sy.evaluate(y_true=TRUTH, y_pred=GUESS)
    assert sorted(points(result.plot("scatter"))) == [[1.5, 1], [2, 3], [4, 4]]
    assert sorted(points(result.plot("residuals"))) == [[1, 0.5], [3, -1], [4, 0]]


def test_a_shuffled_sine_is_drawn_along_its_ordering_column():
    x = np.random.default_rng(0).permutation(np.linspace(0, 6, 50))
    frame = pl.DataFrame({"x": x, "y": np.sin(x), "p": np.sin(x) / 2})
    figure = sy.evaluate(frame, y_true="y", y_pred="p", order="x").plot("along")
    x = np.sort(x)
    np.testing.assert_allclose(points(figure, 0), np.c_[x, np.sin(x)])
    np.testing.assert_allclose(points(figure, 1), np.c_[x, np.sin(x) / 2])


def test_a_sample_of_rows_that_share_steps_is_drawn_as_it_is_and_not_as_noisy_means():
    y = np.arange(200.0) ** 2
    result = sy.evaluate(y, y + 1.5, order="x", columns={"x": np.arange(200) % 4})
    assert len(points(result.plot("along"))) == 4
    drawn = np.array(points(result.plot("along", most=50)))
    assert len(drawn) == 50 and np.isin(drawn[:, 1], y).all()


def test_dates_are_spaced_by_the_time_between_them():
    frame = pl.DataFrame(
        {"day": ["2024-01-11", "2024-01-01", "2024-01-02"], "y": TRUTH, "p": GUESS}
    )
    figure = sy.evaluate(frame, y_true="y", y_pred="p", order="day").plot("along")
    assert np.diff(np.array(points(figure))[:, 0]).tolist() == [1, 9]


def test_many_rows_are_sampled_from_end_to_end_and_the_plot_says_so():
    truth = np.arange(100_000) + 0.5
    figure = sy.evaluate(y_true=truth, y_pred=truth + 1, confidence=None).plot("scatter")
    x, y = np.array(points(figure)).T
    assert (y == x + 1).all()
    assert np.histogram(x, 4, (0, 100_000))[0].min() > 2_300
    assert "A random 10,000 of 100,000 rows." in [text.get_text() for text in figure.axes[0].texts]
