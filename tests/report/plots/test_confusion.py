import numpy as np
from sklearn import metrics

import steelyard as sy


def cells(figure):
    """The text of each cell, by row and column."""
    placed = {text.get_position()[::-1]: text.get_text() for text in figure.axes[0].texts}
    return {at: text for at, text in placed.items() if text[0].isdigit()}


def names(figure):
    return [text.get_text() for text in figure.axes[0].get_yticklabels()]


def test_the_truth_is_down_the_side_and_shares_are_of_the_row():
    figure = sy.evaluate(y_true=[0, 0, 0, 0, 1], y_pred=[0, 1, 1, 1, 1]).plot("confusion")
    assert cells(figure) == {
        (0, 0): "1\n25.0%",
        (0, 1): "3\n75.0%",
        (1, 0): "0\n0.0%",
        (1, 1): "1\n100.0%",
    }


def test_rows_count_by_their_weights():
    result = sy.evaluate(y_true=list("abc"), y_pred=list("acc"), sample_weight=[1, 7, 2])
    assert cells(result.plot("confusion"))[1, 2] == "7"


def test_of_a_hundred_classes_the_most_mistaken_show_and_no_row_is_lost():
    truth, guess = [*range(100), 70, 70, 70, 9], [*range(100), 30, 30, 30, 50]
    figure = sy.evaluate(y_true=truth, y_pred=guess).plot("confusion", most=2)
    assert names(figure) == ["30", "70", "(others)"]
    assert cells(figure)[1, 0] == "3"
    assert sum(map(int, cells(figure).values())) == 104


def test_multilabel_has_each_labels_four_counts():
    truth = np.repeat([[1, 0], [1, 0], [0, 1], [0, 1]], [1, 2, 3, 4], axis=0)
    guess = np.repeat([[1, 0], [0, 0], [1, 1], [0, 1]], [1, 2, 3, 4], axis=0)
    found = cells(sy.evaluate(y_true=truth, y_pred=guess, task="multilabel").plot("confusion"))
    assert [found[0, column] for column in range(4)] == ["1", "2", "3", "4"]


def test_labels_come_worst_first_with_scikit_learns_precision_and_recall():
    truth, guess = list("aaaabbbccc"), list("aaaabaccca")
    figure = sy.evaluate(y_true=truth, y_pred=guess).plot("labels")
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(truth, guess)
    order = np.argsort(f1)
    assert names(figure) == ["abc"[at] for at in order]
    drawn = [line.get_xdata() for line in figure.axes[0].lines]
    np.testing.assert_allclose(drawn, [precision[order], recall[order]])
