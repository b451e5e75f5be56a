"""The drop-in and native metrics inside scikit-learn's model selection."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import steelyard as sy
from steelyard.compat import sklearn as metrics
from steelyard.compat.sklearn import scorer
from tests.metrics.cases import TABULAR

pytest.importorskip("sklearn")

from sklearn import config_context
from sklearn import metrics as theirs
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.ensemble import HistGradientBoostingClassifier, IsolationForest
from sklearn.feature_selection import RFECV
from sklearn.linear_model import (
    LinearRegression,
    LogisticRegression,
    LogisticRegressionCV,
    RidgeClassifier,
    RidgeClassifierCV,
    RidgeCV,
)
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import OneClassSVM

RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((120, 3))
NOISY = X + RANDOM.standard_normal(X.shape)
AMOUNT = 20 + NOISY[:, 0]
BINARY = (NOISY[:, 0] > 0.3).astype(int)
WORDS = np.array(["ham", "spam"])[BINARY]
ANIMALS = np.array(["cat", "bee", "ant"])[NOISY.argmax(axis=1)]
SEVERAL = (NOISY > 0).astype(int)
WEIGHT = RANDOM.random(120)
LOGISTIC, RIDGE, LINEAR = LogisticRegression(), RidgeClassifier(), LinearRegression()


def of_ham(function, **options):
    return theirs.make_scorer(function, pos_label="ham", **options)


@pytest.mark.parametrize(
    ("name", "options", "expected", "model", "y"),
    [
        ("f1", {}, "f1", LOGISTIC, BINARY),
        ("f1", {"pos_label": "ham"}, of_ham(theirs.f1_score), LOGISTIC, WORDS),
        ("f1(threshold=0.5)", {}, "f1", LOGISTIC, BINARY),
        ("f1", {"threshold": 0, "response_method": "decision_function"}, "f1", RIDGE, BINARY),
        ("f1_macro", {}, "f1_macro", LOGISTIC, ANIMALS),
        ("f1_micro", {}, "f1_micro", KNeighborsClassifier(), SEVERAL),
        ("roc_auc", {}, "roc_auc", RIDGE, WORDS),
        ("roc_auc", {}, "roc_auc", KNeighborsClassifier(), BINARY),
        ("roc_auc_macro", {}, "roc_auc_ovr", LOGISTIC, ANIMALS),
        ("roc_auc_macro", {}, "roc_auc", KNeighborsClassifier(), SEVERAL),
        ("roc_auc_macro", {}, "roc_auc", OneVsRestClassifier(LOGISTIC), SEVERAL),
        (
            "average_precision",
            {"pos_label": "ham"},
            of_ham(theirs.average_precision_score, response_method="decision_function"),
            RIDGE,
            WORDS,
        ),
        ("log_loss", {}, "neg_log_loss", LOGISTIC, WORDS),
        ("log_loss", {"logits": True}, "neg_log_loss", LOGISTIC, ANIMALS),
        ("brier", {}, "neg_brier_score", LOGISTIC, BINARY),
        (
            "hinge_loss",
            {},
            theirs.make_scorer(
                theirs.hinge_loss, greater_is_better=False, response_method="decision_function"
            ),
            LOGISTIC,
            WORDS,
        ),
        ("top_k_accuracy@2", {}, "top_k_accuracy", LOGISTIC, ANIMALS),
        ("top_k_accuracy@1", {}, "accuracy", RIDGE, WORDS),
        ("mae", {}, "neg_mean_absolute_error", LINEAR, AMOUNT),
        ("mae", {}, "neg_mean_absolute_error", LOGISTIC, BINARY),
        ("r2", {}, "r2", LINEAR, NOISY),
    ],
)
def test_a_native_scorer_gives_what_scikit_learns_does(name, options, expected, model, y):
    found, wanted = (
        cross_val_score(model, X, y, scoring=scoring, cv=3, error_score="raise")
        for scoring in (scorer(name, **options), expected)
    )
    np.testing.assert_allclose(found, wanted, rtol=1e-10)


@pytest.mark.parametrize(
    "metric",
    # A reversed score has the same ks.
    [each for each in TABULAR.values() if each.best and each.name != "ks"],
    ids=lambda metric: metric.name,
)
def test_every_metric_with_a_best_value_prefers_the_informed_model(metric):
    name = metric.name.replace("@k", "@1")
    frame = pd.DataFrame({"x": X[:, 0], "query": np.arange(120) % 6})
    regression, ranking = (metric.tasks == (task,) for task in ("regression", "ranking"))
    y, kind = (AMOUNT, LinearRegression) if regression else (BINARY, LogisticRegression)
    misled = kind().fit(frame, 50 - 1.2 * y if regression else 1 - y)
    score = scorer(name, query="query" if ranking else None)
    assert score(kind().fit(frame, y), frame, y) > score(misled, frame, y)


def test_a_bias_of_either_sign_scores_below_zero():
    model = LinearRegression().fit(X, AMOUNT)
    for shift in (-2, 2):
        assert scorer("mean_error")(model, X, AMOUNT + shift) == pytest.approx(-2)


def test_a_fold_without_some_class_keeps_the_columns_meanings():
    model, kept = LogisticRegression().fit(X, ANIMALS), ANIMALS != "ant"
    expected = theirs.log_loss(ANIMALS[kept], model.predict_proba(X[kept]), labels=model.classes_)
    assert scorer("log_loss")(model, X[kept], ANIMALS[kept]) == pytest.approx(-expected)


def test_a_search_passes_its_weights_to_the_scorer():
    def searched(scoring):
        search = GridSearchCV(LOGISTIC, {"C": [1]}, scoring=scoring, refit=False, cv=3)
        return search.fit(X, BINARY, sample_weight=WEIGHT).cv_results_

    expected = searched("f1")["mean_test_score"]
    assert searched(scorer("f1"))["mean_test_score"] == pytest.approx(expected)
    assert searched({"a": scorer("f1"), "b": "f1"})["mean_test_a"] == pytest.approx(expected)


def test_routed_weights_reach_a_scorer_that_asks_for_them():
    def scores(scoring):
        model = LogisticRegression().set_fit_request(sample_weight=False)
        return cross_val_score(model, X, BINARY, scoring=scoring, params={"sample_weight": WEIGHT})

    with config_context(enable_metadata_routing=True):
        expected = scores(theirs.get_scorer("f1").set_score_request(sample_weight=True))
        assert scores(scorer("f1").set_score_request(sample_weight=True)) == pytest.approx(expected)
        with pytest.raises(ValueError, match="sample_weight"):
            scores(scorer("f1"))


def test_a_custom_metric_gets_predictions_scores_and_columns():
    @sy.metric(tally=sy.Mean, best="lowest", columns="stake")
    def staked_doubt(rows):
        return rows["stake"] * abs(rows.y_pred - rows.y_score)

    frame = pd.DataFrame({"x": X[:, 0], "stake": WEIGHT})
    model = LogisticRegression().fit(frame, BINARY)
    expected = np.mean(WEIGHT * model.predict_proba(frame).min(axis=1))
    assert scorer(staked_doubt)(model, frame, BINARY) == pytest.approx(-expected)


def test_a_custom_metric_reads_a_regressors_whole_numbers_as_amounts():
    @sy.metric(tally=sy.Mean, best="lowest")
    def cubed_miss(rows):
        return abs(rows.y_true - rows.y_pred) ** 3

    model = LinearRegression().fit(X, BINARY)
    expected = np.mean(abs(BINARY - model.predict(X)) ** 3)
    assert scorer("cubed_miss")(model, X, BINARY) == pytest.approx(-expected)


def test_both_kinds_of_scorer_work_in_worker_processes():
    """The workers never run the script, so the custom metric has to travel to them."""
    code = """
import numpy as np, steelyard as sy
from sklearn import datasets, linear_model, metrics, model_selection
from steelyard.compat import sklearn as ours

@sy.metric(tally=sy.Counts, best="lowest")
def share_missed(counts):
    return counts.fn / counts.actual

scoring = {
    "custom": ours.scorer(share_missed),
    "native": ours.scorer("recall"),
    "drop_in": metrics.make_scorer(ours.recall_score),
    "theirs": "recall",
}
search = model_selection.GridSearchCV(
    linear_model.LogisticRegression(), {"C": [0.01, 1]}, scoring=scoring, refit="custom", n_jobs=2,
    error_score="raise",
).fit(*datasets.make_classification(random_state=0))
custom, *others, expected = (search.cv_results_["mean_test_" + name] for name in scoring)
np.testing.assert_allclose([custom + 1, *others], [expected] * 3)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("name", "y", "options"),
    [
        ("f1_score", WORDS, {"pos_label": "ham"}),
        ("roc_auc_score", WORDS, {"response_method": "decision_function"}),
        ("log_loss", ANIMALS, {"response_method": "predict_proba", "greater_is_better": False}),
        ("brier_score_loss", WORDS, {"response_method": "predict_proba", "pos_label": "ham"}),
    ],
)
def test_a_drop_in_works_in_make_scorer(name, y, options):
    scorers = (theirs.make_scorer(getattr(each, name), **options) for each in (metrics, theirs))
    found, expected = (cross_val_score(LOGISTIC, X, y, scoring=each, cv=3) for each in scorers)
    np.testing.assert_allclose(found, expected, equal_nan=False)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("confusion_matrix", {}, "not a single number"),
        ("f1(average=none)", {}, "not a single number"),
        ("prevalence", {}, "No value of prevalence is the best"),
        ("f1", {"threshold": "high"}, "threshold must be a number"),
        ("f1", {"response_method": "fit"}, "response_method must be"),
    ],
)
def test_what_cannot_score_is_refused_before_any_fit(name, options, message):
    with pytest.raises(sy.InputError, match=message):
        scorer(name, **options)


@pytest.mark.parametrize(
    ("name", "message"),
    [("log_loss", "needs predict_proba"), ("average_precision", "with pos_label")],
)
def test_a_scorer_guesses_neither_probabilities_nor_the_positive_label(name, message):
    with pytest.raises(sy.InputError, match=message):
        scorer(name)(RidgeClassifier().fit(X, WORDS), X, WORDS)


TUNED = TunedThresholdClassifierCV(LOGISTIC, thresholds=7, cv=2)
BOOSTED = HistGradientBoostingClassifier(early_stopping=True, max_iter=3, random_state=0)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    ("model", "y", "native", "name", "attribute"),
    [
        (BOOSTED, BINARY, "roc_auc", "roc_auc", "validation_score_"),
        (BOOSTED, ANIMALS, "log_loss", "neg_log_loss", "validation_score_"),
        (TUNED, BINARY, "f1", "f1", "best_score_"),
        (TUNED, WORDS, "balanced_accuracy", "balanced_accuracy", "best_threshold_"),
        (RidgeCV(), AMOUNT, "mae", "neg_mean_absolute_error", "best_score_"),
        (RidgeClassifierCV(), ANIMALS, "f1_macro", "f1_macro", "best_score_"),
        (LogisticRegressionCV(Cs=3, cv=2), BINARY, "brier", "neg_brier_score", "coef_"),
        (RFECV(LINEAR, cv=2), AMOUNT, "r2", "r2", "ranking_"),
    ],
)
def test_scorers_work_inside_estimators(model, y, native, name, attribute):
    *found, expected = (
        getattr(clone(model).set_params(scoring=scoring).fit(X, y), attribute)
        for scoring in (scorer(native), metrics.get_scorer(name), name)
    )
    np.testing.assert_allclose(found, [expected] * 2)


def test_a_threshold_is_tuned_for_the_positive_label_and_for_a_loss():
    def tuned(scoring):
        model = clone(TUNED).set_params(scoring=scoring).fit(X, WORDS)
        return [model.best_threshold_, model.best_score_, np.mean(model.predict(X) == "ham")]

    loss = theirs.make_scorer(theirs.zero_one_loss, greater_is_better=False)
    assert tuned(scorer("f1", pos_label="ham")) == pytest.approx(tuned(of_ham(theirs.f1_score)))
    assert tuned(scorer("error_rate")) == pytest.approx(tuned(loss))
    with pytest.raises(sy.InputError, match="a tuned threshold would not change it"):
        tuned(scorer("roc_auc"))


@pytest.mark.parametrize("name", ["roc_auc", "average_precision", "f1"])
@pytest.mark.parametrize(
    "detector", [IsolationForest(n_estimators=5, random_state=0), make_pipeline(OneClassSVM())]
)
def test_an_outlier_detector_is_scored_as_scikit_learn_scores_it(detector, name):
    model, inlier = clone(detector).fit(X), np.where(abs(NOISY).max(axis=1) < 2.5, 1, -1)
    assert scorer(name)(model, X, inlier) == pytest.approx(
        theirs.get_scorer(name)(model, X, inlier)
    )


def test_outliers_can_be_the_positive_label():
    model, inlier = OneClassSVM().fit(X), np.where(abs(NOISY).max(axis=1) < 2.5, 1, -1)
    expected = theirs.average_precision_score(inlier == -1, -model.decision_function(X))
    assert scorer("average_precision", pos_label=-1)(model, X, inlier) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("model", "name"), [(KMeans(2, n_init=1), "roc_auc"), (OneClassSVM(), "log_loss")]
)
def test_hard_labels_are_never_taken_as_scores(model, name):
    with pytest.raises(sy.InputError, match="Name another method"):
        scorer(name)(clone(model).fit(X), X, BINARY)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
def test_every_named_scorer_gives_scikit_learns_value():
    cases = [(LOGISTIC, BINARY), (LOGISTIC, ANIMALS), (KNeighborsClassifier(), SEVERAL)]
    fitted = [(clone(model).fit(X, y), X, y) for model, y in [(LINEAR, AMOUNT), *cases]]
    assert metrics.get_scorer_names() == theirs.get_scorer_names()
    for name in metrics.get_scorer_names():
        found, expected = metrics.get_scorer(name), theirs.get_scorer(name)
        homes = found._score_func.__module__, expected._score_func.__module__
        assert homes[0].startswith("steelyard.") == (found._score_func.__name__ in metrics.__all__)
        assert homes[1].startswith("sklearn.")
        if "_regression" in homes[1]:
            arguments = fitted[0]
        else:
            arguments = fitted[
                3 if "samples" in name else 2 if "_ov" in name or "top" in name else 1
            ]
        assert found(*arguments) == pytest.approx(expected(*arguments)), name


def test_check_scoring_takes_what_scikit_learns_takes():
    model = LogisticRegression().fit(X, BINARY)
    half = metrics.make_scorer(metrics.fbeta_score, beta=0.5, greater_is_better=False)
    for scoring in (None, "f1", half, ["f1", "roc_auc"], {"a": "recall", "b": half}):
        found, expected = (each.check_scoring(model, scoring) for each in (metrics, theirs))
        assert found(model, X, BINARY) == pytest.approx(expected(model, X, BINARY))
    assert half(model, X, BINARY) == pytest.approx(
        -theirs.fbeta_score(BINARY, model.predict(X), beta=0.5)
    )
    for wrong in ("f2", ["f1", "f1"], metrics.f1_score, {"a": metrics.f1_score}):
        with pytest.raises(ValueError):
            metrics.check_scoring(model, wrong)
