"""The drop-in beside scikit-learn and without it, and where it differs on purpose."""

import os
import subprocess
import sys
import warnings

import numpy as np
import pytest

import steelyard as sy
from steelyard.compat import sklearn as metrics


def run(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_it_works_and_warns_without_scikit_learn():
    code = """
import sys, warnings
sys.modules["sklearn"] = None
from steelyard.compat import sklearn as metrics
print(metrics.f1_score([0, 1, 1, 1], [1, 1, 0, 0]))
warnings.simplefilter("error", metrics.UndefinedMetricWarning)
try:
    metrics.precision_score([0, 1], [0, 0])
except UserWarning as warning:
    print(type(warning).__name__)
"""
    assert run(code) == ["0.4", "UndefinedMetricWarning"]


def test_scikit_learn_is_not_imported_until_there_is_a_warning():
    code = """
import sys
from steelyard.compat.sklearn import *
print(roc_auc_score([0, 1], [0, 1]), r2_score([0, 1], [0, 1]), "sklearn" in sys.modules)
"""
    assert run(code) == ["1.0", "1.0", "False"]


def test_a_filter_on_scikit_learns_warning_applies():
    exceptions = pytest.importorskip("sklearn.exceptions")
    assert metrics.UndefinedMetricWarning is exceptions.UndefinedMetricWarning
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", exceptions.UndefinedMetricWarning)
        assert metrics.precision_score([0, 1], [0, 0]) == 0


def test_a_warning_points_at_the_callers_line():
    with pytest.warns(metrics.UndefinedMetricWarning) as caught:
        metrics.classification_report([0, 1], [0, 0])
    assert {each.filename for each in caught} == {__file__}


def test_a_negative_weight_is_refused_with_its_row():
    with pytest.raises(sy.InputError, match=r"Row 1 .* cannot be negative"):
        metrics.accuracy_score([0, 1], [0, 1], sample_weight=[2, -1])


@pytest.mark.parametrize("predicted", [[0.5, 1], [np.nan, 1]])
def test_a_refusal_advises_no_option_that_the_function_lacks(predicted):
    with pytest.raises(sy.InputError, match="y_pred") as caught:
        metrics.accuracy_score([0, 1], predicted)
    assert "=" not in str(caught.value)


def test_dates_in_labels_are_refused_rather_than_matched_with_nothing():
    days = np.array(["2020-01-01", "2020-01-02"], "M8[ns]")
    with pytest.raises(sy.InputError, match="labels must be"):
        metrics.f1_score(days, days, labels=days, average=None)


def test_minus_one_in_a_multilabel_matrix_means_no():
    recalls = metrics.recall_score([[1, 1], [-1, 1]], [[1, 1], [1, -1]], average=None)
    assert recalls.tolist() == [1, 0.5]


def test_a_constant_target_is_constant_whatever_its_mean_rounds_to():
    assert metrics.r2_score([0.1] * 3, [0.1, 0.1, 0.2]) == 0


def test_the_arguments_are_left_as_they_were():
    sparse = pytest.importorskip("scipy.sparse").csr_array([[0, 2], [2, 2]])
    assert metrics.accuracy_score(sparse, sparse) == 1
    assert sparse.data.tolist() == [2, 2, 2]


def test_scikit_learns_own_tests_fail_only_on_wording(shared, tmp_path):
    """Those for classification and regression. The manual has the command for all four files."""
    pytest.importorskip("sklearn")
    modules = [f"sklearn.metrics.tests.test_{name}" for name in ("classification", "regression")]
    flags = ["-p", "swap_sklearn_metrics", "-p", "no:cacheprovider", "-q", "-rf", "--tb=no"]
    swap = {"DROP_IN": metrics.__name__, "DROP_IN_ANY_WORDING": "1"}
    output = subprocess.run(
        [sys.executable, "-m", "pytest", *flags, "--pyargs", *modules],
        env={
            **os.environ,
            **swap,
            "PYTHONPATH": os.pathsep.join([str(shared / "tools"), *sys.path]),
        },
        cwd=tmp_path,
        capture_output=True,
        text=True,
    ).stdout
    assert f"{len(metrics.__all__)} replaced; 0 still" in output
    assert " passed" in output
    failed = [line.split()[1] for line in output.splitlines() if line.startswith("FAILED")]
    assert {name.rpartition("::")[2] for name in failed} <= {
        "test_classification_report_zero_division_warning[warn]",
        "test_fscore_warnings[warn]",
        "test_precision_recall_fscore_support_average_deprecation_warning",  # From 1.10.
        "test_precision_warnings[warn]",
        "test_prf_warnings",
        "test_recall_warnings[warn]",
    }
