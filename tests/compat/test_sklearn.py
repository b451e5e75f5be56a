"""The drop-in against scikit-learn itself: values, types, warnings and refusals."""

import inspect
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse

from steelyard.compat import sklearn as ours

theirs = pytest.importorskip("sklearn.metrics")

SEEDS = range(24)
PER_LABEL = ("precision_score", "recall_score", "f1_score", "fbeta_score", "jaccard_score")
NAMINGS = (
    np.arange(5),
    np.array([-7, -1, 1, 300, 10**12]),
    np.arange(5.0),
    np.array(["ant", "bee", "cat", "dog", "eel"]),
    np.array(["ant", "bee", "cat", "dog", "eel"], object),
)


def outcome(module, name, arguments, options):
    """The value or the exception, and the kinds of warning, less NumPy's own about arithmetic."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            value = getattr(module, name)(*arguments, **options)
        except (ValueError, TypeError, ZeroDivisionError, NotImplementedError) as error:
            return error, None
    return value, {each.category for each in caught} - {RuntimeWarning}


def assert_alike(found, expected, tolerance):
    if isinstance(expected, Exception):
        kinds = (ValueError, TypeError, ZeroDivisionError, NotImplementedError)
        assert all(isinstance(found, kind) for kind in kinds if isinstance(expected, kind)), found
    elif isinstance(expected, dict):
        assert list(found) == list(expected)
        assert_alike(tuple(found.values()), tuple(expected.values()), tolerance)
    elif isinstance(expected, tuple):
        assert isinstance(found, tuple)
        for pair in zip(found, expected, strict=True):
            assert_alike(*pair, tolerance)
    elif expected is None or isinstance(expected, str):
        assert found == expected
    elif isinstance(expected, np.ndarray):
        np.testing.assert_allclose(found, expected, tolerance, tolerance, strict=True)
    else:
        assert isinstance(found, float), found
        assert found == pytest.approx(expected, rel=tolerance, abs=tolerance, nan_ok=True)


def agree(name, *arguments, tolerance=1e-11, **options):
    """Assert that both give the same, and return that."""
    expected, their_warnings = outcome(theirs, name, arguments, options)
    found, our_warnings = outcome(ours, name, arguments, options)
    try:
        assert_alike(found, expected, tolerance)
        assert our_warnings == their_warnings
    except AssertionError as error:
        error.add_note(f"{name}(*{arguments}, **{options})")
        raise
    return found


class Draw:
    """Few rows, so that ties, absent labels and zero divisors are common."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.size = self.one(2, 3, 5, 12, 60)
        self.weight = self.one(
            None, None, self.random.integers(4, size=self.size), self.random.random(self.size)
        )
        if self.weight is not None:
            self.weight[0] += 1
        self.names = self.one(*NAMINGS)

    def one(self, *choices):
        return choices[self.random.integers(len(choices))]

    def labels(self, classes):
        return self.names[self.random.integers(classes, size=self.size)]

    def some_names(self):
        return self.one(None, self.random.permutation(self.names)[: self.one(1, 2, 5)])

    def bits(self, width=4):
        return (self.random.random((self.size, width)) < self.one(0.15, 0.5)).astype(int)

    def scores(self, *shape):
        return self.random.standard_normal((self.size, *shape)).round(self.one(0, 1, 9))

    def probabilities(self, classes):
        votes = self.random.integers(self.one(3, 1000), size=(self.size, classes))
        votes[:, 0] += ~votes.any(axis=1)
        return votes / votes.sum(axis=1, keepdims=True)


@pytest.fixture(params=SEEDS)
def draw(request):
    return Draw(request.param)


def test_every_function_of_classification_regression_and_ranking_is_there():
    homes = {name: getattr(getattr(theirs, name), "__module__", "") for name in theirs.__all__}
    families = ("._classification", "._regression", "._ranking")
    assert {name for name, home in homes.items() if home.endswith(families)} <= set(ours.__all__)


@pytest.mark.parametrize("name", [*ours.__all__, "check_scoring", "get_scorer", "make_scorer"])
def test_the_signature_is_scikit_learns(name):
    def described(module):
        parameters = inspect.signature(getattr(module, name)).parameters.values()
        return [(each.name, each.kind, repr(each.default)) for each in parameters]

    # From 1.10, this default of scikit-learn's acts as None, and warns that it will change.
    changing = ("average", inspect.Parameter.KEYWORD_ONLY, "'warn'")
    expected = [(*each[:2], "None") if each == changing else each for each in described(theirs)]
    assert described(ours) == expected


def check_per_label(draw, sides, labels, averages, weight):
    shared = {"labels": labels, "sample_weight": weight}
    agree("multilabel_confusion_matrix", *sides, **shared)
    shared["zero_division"] = draw.one("warn", "warn", 0, 1.0, np.nan)
    for average in averages:
        options = {**shared, "average": average}
        if average == "binary":
            options["pos_label"] = draw.one(*draw.names[:3].tolist())
        beta = {"beta": draw.one(0, 0.5, 2, np.inf)}
        name = draw.one(*PER_LABEL)
        agree(name, *sides, **options, **(beta if name == "fbeta_score" else {}))
        agree("precision_recall_fscore_support", *sides, **options, **beta)
    agree("classification_report", *sides, **shared, output_dict=True)
    if weight is None:
        agree("classification_report", *sides, **shared, digits=draw.one(9, 13))


def check_right_and_wrong(sides, weight):
    agree("hamming_loss", *sides, sample_weight=weight)
    for name in ("accuracy_score", "zero_one_loss"):
        for normalize in (True, False):
            agree(name, *sides, sample_weight=weight, normalize=normalize)


def test_single_labels_agree(draw):
    classes = draw.one(1, 2, 2, 4)
    sides, weighted = (draw.labels(classes), draw.labels(classes)), {"sample_weight": draw.weight}
    averages = ("binary", "micro", "macro", "weighted", None)
    check_per_label(draw, sides, draw.some_names(), averages, draw.weight)
    check_right_and_wrong(sides, draw.weight)
    agree("matthews_corrcoef", *sides, **weighted)
    agree("balanced_accuracy_score", *sides, **weighted, adjusted=draw.one(True, False))
    for normalize in (None, "true", "pred", "all"):
        agree("confusion_matrix", *sides, **weighted, labels=draw.some_names(), normalize=normalize)
    for weights in (None, "linear", "quadratic"):
        options = {"labels": draw.some_names(), "replace_undefined_by": draw.one(np.nan, -0.5)}
        agree("cohen_kappa_score", *sides, **weighted, **options, weights=weights)
    stand_in = draw.one(np.nan, 1.0, {"LR+": np.inf, "LR-": 0.25})
    options = {"labels": draw.one(None, draw.names[1::-1]), "replace_undefined_by": stand_in}
    agree("class_likelihood_ratios", *sides, **weighted, **options)


def test_multilabel_matrices_agree(draw):
    container = draw.one(np.asarray, scipy.sparse.csr_array, scipy.sparse.coo_matrix, np.bool_)
    sides, labels = (container(draw.bits()), container(draw.bits())), draw.one(None, [3, 0], [1, 2])
    weight = None if draw.weight is None else draw.weight + 1
    check_per_label(draw, sides, labels, ("micro", "macro", "weighted", "samples", None), weight)
    check_right_and_wrong(sides, draw.weight)
    options = {"labels": labels, "sample_weight": draw.weight}
    agree("multilabel_confusion_matrix", *sides, **options, samplewise=True)


def test_binary_scores_agree(draw):
    truth, score, weighted = draw.labels(2), draw.scores(), {"sample_weight": draw.weight}
    positive = draw.one(None, *draw.names[:2].tolist())
    for name in ("roc_curve", "precision_recall_curve", "det_curve"):
        for drop in (False, True):
            agree(name, truth, score, **weighted, pos_label=positive, drop_intermediate=drop)
    for name in ("average_precision_score", "confusion_matrix_at_thresholds"):
        agree(name, truth, score, **weighted, pos_label=positive)
    for max_fpr in (None, 1, 0.3):
        agree("roc_auc_score", truth, score, **weighted, max_fpr=max_fpr)
    labels = draw.one(None, draw.names[:2])
    agree("hinge_loss", truth, score, **weighted, labels=labels)
    chances = draw.probabilities(2)[:, 1]
    for given in (score, chances):
        agree("top_k_accuracy_score", truth, given, k=draw.one(1, 1, 2), **weighted, labels=labels)
    half = draw.one("auto", True, False)
    agree("brier_score_loss", truth, chances, **weighted, pos_label=positive, scale_by_half=half)
    agree("d2_brier_score", truth, chances, **weighted, pos_label=positive)
    agree("log_loss", truth, chances, **weighted, labels=labels, normalize=draw.one(True, False))
    agree("d2_log_loss_score", truth, chances, **weighted, labels=labels)


def test_a_score_for_each_class_agrees(draw):
    classes = draw.one(2, 3, 5)
    truth, chances = draw.labels(classes), draw.probabilities(classes)
    options = {"sample_weight": draw.weight, "labels": draw.one(None, *[draw.names[:classes]] * 2)}
    for name in ("log_loss", "d2_log_loss_score", "brier_score_loss", "d2_brier_score"):
        agree(name, truth, chances, **options)
    agree("hinge_loss", truth, draw.scores(classes), **options)
    for k in (1, 2, 5):
        agree("top_k_accuracy_score", truth, chances, **options, k=k, normalize=k == 1)
    for average in ("macro", "weighted", "micro", "samples", None):
        for way in ("ovr", "ovo"):
            agree("roc_auc_score", truth, chances, **options, average=average, multi_class=way)
        agree("average_precision_score", truth, chances, average=average, sample_weight=draw.weight)


def test_scores_of_multilabel_matrices_agree(draw):
    truth, score, weighted = draw.bits(), draw.scores(4), {"sample_weight": draw.weight}
    truth[0, 0] = 1
    for average in ("macro", "weighted", "micro", "samples", None):
        agree("average_precision_score", truth, score, **weighted, average=average)
        for max_fpr in (None, 0.6):
            agree("roc_auc_score", truth, score, **weighted, average=average, max_fpr=max_fpr)
    for name in ("log_loss", "d2_log_loss_score", "brier_score_loss", "d2_brier_score"):
        agree(name, truth, draw.probabilities(4), **weighted)


def test_label_rankings_agree(draw):
    truth = draw.one(np.asarray, np.bool_, scipy.sparse.csr_array)(draw.bits(draw.one(2, 3, 9)))
    for name in ("coverage_error", "label_ranking_loss", "label_ranking_average_precision_score"):
        agree(name, truth, draw.scores(truth.shape[1]), sample_weight=draw.weight)


def test_a_metric_at_each_threshold_agrees(draw):
    def errors(truth, predicted, *, cost, sample_weight=1):
        wrong = (truth != predicted) * sample_weight
        return cost * wrong[truth == 1].sum(), wrong[truth == 0].sum()

    options = {"sample_weight": draw.weight, "metric_params": {"cost": 2.5}}
    agree("metric_at_thresholds", draw.bits()[:, 0], draw.scores(), errors, **options)


def test_gains_agree(draw):
    grades = draw.one(draw.bits(6), abs(draw.scores(6)), draw.scores(6))
    for ignore_ties in (False, True):
        score = draw.random.random(grades.shape) if ignore_ties else draw.scores(6)
        options = {"k": draw.one(None, 1, 3, 9), "sample_weight": draw.weight}
        agree("ndcg_score", grades, score, **options, ignore_ties=ignore_ties)
        agree("dcg_score", grades, score, **options, ignore_ties=ignore_ties, log_base=7.5)


def test_regression_agrees(draw):
    shape = draw.one((), (), (1,), (3,))
    truth, predicted = (abs(draw.scores(*shape)) * 4 + draw.one(0, 1) for _ in range(2))
    truth, weighted = draw.one(truth, truth.astype(int)), {"sample_weight": draw.weight}
    for name in ours.__all__:
        takes = inspect.signature(getattr(ours, name)).parameters
        if "multioutput" in takes:
            joins = ("uniform_average", "raw_values", "variance_weighted", [1, 0, 2.5])
            more = {"alpha": draw.one(0, 0.2, 0.5, 1), "force_finite": draw.one(True, False)}
            options = {key: value for key, value in more.items() if key in takes}
            agree(name, truth, predicted, **weighted, **options, multioutput=draw.one(*joins))
    agree("max_error", truth, predicted)
    truth, predicted = truth + 1, predicted + 0.5
    for name in ("mean_poisson_deviance", "mean_gamma_deviance"):
        agree(name, truth, predicted, **weighted)
    for power in (-1.5, 0, 0.5, 1, 1.5, 2, 3):
        agree("mean_tweedie_deviance", truth, predicted, **weighted, power=power)
        if np.ptp(truth if draw.weight is None else truth[draw.weight > 0]):
            agree("d2_tweedie_score", truth, predicted, **weighted, power=power, tolerance=1e-9)


def test_the_area_under_points_agrees(draw):
    x, y = draw.scores(), draw.scores()
    for across in (x, np.sort(x), np.sort(x)[::-1]):
        agree("auc", across, y)


@pytest.mark.parametrize("classes", [2, 7])
def test_inputs_long_enough_for_the_fused_counts_and_threaded_sorts_agree(classes):
    random = np.random.default_rng(classes)
    truth, predicted = random.integers(classes, size=(2, 120_000))
    agree("confusion_matrix", truth, predicted)
    predicted[-1] = 9
    agree("confusion_matrix", truth, predicted, labels=[9, 1, 0])
    agree("f1_score", truth, predicted, average=None)
    score = (random.standard_normal(truth.size) + (truth == 1)).round(4)
    agree("roc_auc_score", truth == 1, score)
    agree("roc_curve", truth, score, pos_label=1)


def test_a_sparse_matrix_of_several_blocks_agrees():
    shape = (3000, 3000)
    truth, other = (
        scipy.sparse.random_array(shape, density=0.002, rng=seed) > 0 for seed in (0, 1)
    )
    weight = np.arange(1.0, 3001)
    for average in ("macro", "samples"):
        agree("f1_score", truth, truth + other, average=average, sample_weight=weight)


@pytest.mark.parametrize(
    "container",
    [
        list,
        tuple,
        pd.Series,
        pl.Series,
        pd.Categorical,
        lambda values: pd.DataFrame({"a": values}),
        lambda values: pd.Series(values).convert_dtypes(),
    ],
)
@pytest.mark.parametrize("names", [(0, 1), (False, True), ("no", "yes"), (2.0, 3.0)])
def test_any_container_of_labels_agrees(container, names):
    truth, predicted = (container([names[bit] for bit in bits]) for bits in ([0, 1, 1], [0, 1, 0]))
    assert agree("f1_score", truth, predicted, pos_label=names[1]) == 2 / 3
    assert agree("roc_auc_score", truth, [0.1, 0.05, 0.3]) == 0.5
    agree("classification_report", truth, predicted)


def test_pandas_rows_pair_by_position_not_by_index():
    assert agree("accuracy_score", pd.Series([0, 1]), pd.Series([0, 1], index=[1, 0])) == 1


def test_float32_keeps_its_type_and_its_clipping():
    truth, predicted = np.float32([[1, 2], [3, 5]]), np.float32([[1, 3], [2, 2]])
    agree("mean_squared_error", truth, predicted, multioutput="raw_values", tolerance=1e-6)
    agree("precision_recall_curve", [0, 1], np.float32([0.1, 0.7]))
    agree("log_loss", [0, 1], np.float32([1, 0]), tolerance=1e-6)


def test_integer_weights_past_a_floats_digits_are_counted_exactly():
    matrix = ours.confusion_matrix([0, 0, 1], [0, 0, 0], sample_weight=[2**61 + 1, 2, 2**53 + 1])
    assert matrix.tolist() == [[2**61 + 3, 0], [2**53 + 1, 0]]


def test_a_report_with_names_is_the_same_text():
    sides = ([0, 1, 2, 2], [0, 2, 2, 1])
    agree("classification_report", *sides, target_names=["a", "a name that is long", "c"])
    agree("classification_report", *sides, target_names=["a", "b"], labels=[2], digits=0)
    agree("classification_report", *sides, sample_weight=[0.5, 1, 2, 4])


def test_a_fold_of_one_class_has_no_auc_whatever_the_shape_of_its_scores():
    assert np.isnan(agree("roc_auc_score", [1, 1], [[0.5, 0.5], [1, 0]]))


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_an_area_does_not_depend_on_the_scale_of_the_weights(scale):
    weight = np.array([1, 3, 1]) * scale
    assert agree("roc_auc_score", [0, 1, 1], [1, 2, 0], sample_weight=weight) == pytest.approx(0.75)


def test_the_old_name_of_y_proba_still_works_and_warns():
    assert agree("log_loss", [0, 1], y_pred=[0.5, 0.5]) == pytest.approx(np.log(2))


TWO, THREE, THIRDS = [0, 1], [0, 1, 2], np.full((3, 3), 1 / 3)


@pytest.mark.parametrize(
    ("name", "arguments", "options"),
    [
        ("accuracy_score", ([], []), {}),
        ("accuracy_score", (TWO, THREE), {}),
        ("accuracy_score", (TWO, ["a", "b"]), {}),
        ("accuracy_score", (TWO, [0.5, 1]), {}),
        ("accuracy_score", (TWO, [np.nan, 1]), {}),
        ("accuracy_score", (["a", "b"], np.array(["a", None])), {}),
        ("accuracy_score", ([b"a"], [b"a"]), {}),
        ("accuracy_score", ("ab", "ab"), {}),
        ("accuracy_score", (None, TWO), {}),
        ("accuracy_score", ([TWO, TWO], TWO), {}),
        ("accuracy_score", ([THREE], [THREE]), {}),
        ("accuracy_score", ([TWO, [1]], [TWO, [1]]), {}),
        ("accuracy_score", (scipy.sparse.csr_array([[0], [1]]), TWO), {}),
        ("accuracy_score", (TWO, TWO), {"normalize": 0}),
        ("accuracy_score", (TWO, TWO), {"sample_weight": 2}),
        ("accuracy_score", (TWO, TWO), {"sample_weight": [0, 0]}),
        ("accuracy_score", (TWO, TWO), {"sample_weight": [1, np.inf]}),
        ("accuracy_score", (TWO, TWO), {"sample_weight": [[1], [1]]}),
        ("confusion_matrix", ([TWO], [TWO]), {}),
        ("confusion_matrix", (TWO, TWO), {"labels": []}),
        ("f1_score", (TWO, TWO), {"average": "mean"}),
        ("f1_score", (TWO, TWO), {"average": "samples"}),
        ("f1_score", (TWO, TWO), {"zero_division": 2}),
        ("f1_score", ([TWO], [TWO]), {"average": None, "labels": [2]}),
        ("fbeta_score", (TWO, TWO), {"beta": -1}),
        ("classification_report", (TWO, TWO), {"target_names": ["a"]}),
        ("class_likelihood_ratios", (TWO, TWO), {"replace_undefined_by": {"LR+": 2}}),
        ("log_loss", (TWO, [0, 1.0001]), {}),
        ("log_loss", (TWO, TWO), {"y_pred": TWO}),
        ("log_loss", (THREE, THIRDS), {"labels": [0, 1, 3]}),
        ("roc_auc_score", (TWO, [0, np.inf]), {}),
        ("roc_auc_score", (TWO, TWO), {"max_fpr": 0}),
        ("roc_auc_score", (THREE, THIRDS), {}),
        ("roc_auc_score", (THREE, 2 * THIRDS), {"multi_class": "ovr"}),
        ("roc_auc_score", (THREE, THIRDS), {"multi_class": "ovr", "labels": [2, 1, 0]}),
        ("top_k_accuracy_score", (THREE, THIRDS), {"k": 0}),
        ("dcg_score", (TWO, TWO), {}),
        ("coverage_error", (TWO, TWO), {}),
        ("label_ranking_loss", ([THREE], [THREE]), {}),
        ("label_ranking_average_precision_score", ([TWO], [THREE]), {}),
        ("metric_at_thresholds", (TWO, TWO, "f1"), {}),
        ("mean_absolute_error", (TWO, [0, np.nan]), {"sample_weight": [1, 0]}),
        ("mean_absolute_error", ([TWO], [THREE]), {}),
        ("mean_squared_log_error", (TWO, [-1, 0]), {}),
        ("mean_gamma_deviance", (TWO, [1, 1]), {}),
        ("d2_tweedie_score", ([1, 1], [1, 2]), {}),
        ("auc", ([0], [0]), {}),
    ],
)
def test_bad_input_raises_the_same_kind_of_exception(name, arguments, options):
    assert isinstance(agree(name, *arguments, **options), Exception)


@pytest.mark.parametrize("name", ["r2_score", "d2_pinball_score", "d2_tweedie_score"])
def test_skill_on_one_row_is_undefined(name):
    assert np.isnan(agree(name, [1], [2]))
