"""A small state, with bounds that hold the exact value."""

import io
import json
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from sklearn import metrics as sklearn

import steelyard as sy
from steelyard.tallies.sorted.quantize import is_quantized, quantize

OF_CURVES = [
    "roc_auc", "average_precision", "gini", "partial_auc(max_fpr=0.4)", "ks", "equal_error_rate",
    "gain(fraction=0.4)", "lift(fraction=0.3)", "recall_at_precision(precision=0.6)",
    "precision_at_recall(recall=0.5)", "sensitivity_at_specificity(specificity=0.5)",
    "specificity_at_sensitivity(sensitivity=0.5)",
]  # fmt: skip
_CENTRES = [-1e300, -3.0, -1.0, -0.5, -1e-320, 0.0, 1e-320, 1e-9, 0.3, 0.5]
_CENTRES += [0.75, 1 - 1e-9, 1.0, 7.0, 1e300]
# Neighbours that are close enough to share a key, about each place where the truncation changes.
CROWDED = st.builds(
    lambda centre, step, size: centre * (1 + step * size),
    st.sampled_from(_CENTRES),
    st.integers(-4, 4),
    st.sampled_from([2**-52, 1e-7, 3e-4, 2**-12]),
)
WEIGHTS = st.sampled_from([1.0, 1.0, 0.01, 3.0])


@st.composite
def scored_rows(draw):
    rows = draw(st.lists(st.tuples(st.booleans(), CROWDED, WEIGHTS), min_size=8, max_size=40))
    y, score, weight = map(np.array, zip(*rows, strict=True))
    y[:2] = True, False
    return y, score, draw(st.sampled_from([None, weight]))


def holds(estimate, exact):
    low, high = estimate.bounds
    # The exact value has rounding of its own.
    return low - 1e-14 <= exact <= high + 1e-14 and low <= estimate.value <= high


def curves(y, score, weight, metrics=OF_CURVES, **options):
    arguments = {"y_true": y, "y_score": score, "sample_weight": weight, "metrics": metrics}
    return sy.evaluate(**arguments, confidence=None, plots=False, **options)


@settings(max_examples=60)
@given(scored_rows())
def test_the_bounds_of_every_curve_metric_hold_the_exact_value(rows):
    y, score, weight = rows
    exact = dict(curves(*rows))
    exact["roc_auc"] = sklearn.roc_auc_score(y, score, sample_weight=weight)
    exact["average_precision"] = sklearn.average_precision_score(y, score, sample_weight=weight)
    result = curves(*rows, approximate=True)
    assert [name for name in OF_CURVES if not holds(result.estimate(name), exact[name])] == []


@given(st.integers(0, 2**32), st.booleans())
def test_the_bounds_of_averages_over_classes_hold_the_exact_value(seed, logits):
    random = np.random.default_rng(seed)
    y, scores = np.arange(30) % 3, 1 / 3 + 1e-4 * random.normal(size=(30, 3))
    names = ["roc_auc_macro", "roc_auc_micro", "roc_auc(average=ovo)", "ap_weighted", "ks_macro"]
    exact = curves(y, scores, None, names, logits=logits)
    result = curves(y, scores, None, names, logits=logits, approximate=True)
    assert all(holds(result.estimate(name), exact[name]) for name in names)


@settings(max_examples=40)
@given(scored_rows(), st.sampled_from([0, 0.1, 0.5, 0.75, 1]))
def test_the_bounds_of_a_quantile_hold_it_within_a_thousandth_of_its_size(rows, q):
    errors, name = np.clip(rows[1], -1e100, 1e100), f"error_quantile(q={q})"
    result = sy.evaluate(errors, np.zeros(errors.size), metrics=name, approximate=True)
    low, high = result.estimate(name).bounds
    assert low <= np.quantile(abs(errors), q, method="averaged_inverted_cdf") <= high
    assert high - low <= 1e-3 * high + 1e-310


def population(kind, size, seed=0):
    random = np.random.default_rng(seed)
    y = random.random(size) < (0.001 if kind == "rare events" else 0.4)
    signal = random.normal(1.5 * y, 1)
    logit = {
        "ordinary": signal - 0.75,
        "rare events": signal - 8,
        "near 0": signal - 25,
        "near 1": signal + 14,
        "near both": 12 * (signal - 0.75),
    }
    if kind == "saturated float32":
        return y, expit(logit["near 1"]).astype(np.float32)
    return y, signal if kind == "logits" else expit(logit[kind])


@pytest.mark.parametrize(
    "kind",
    ["ordinary", "rare events", "near 0", "near 1", "near both", "logits", "saturated float32"],
)
def test_the_bounds_of_the_areas_are_as_narrow_as_the_manual_says(kind):
    y, score = population(kind, 100_000)
    result = curves(y, score, None, ["roc_auc", "ap"], approximate=True)
    oracles = {"roc_auc": sklearn.roc_auc_score, "ap": sklearn.average_precision_score}
    for name, oracle in oracles.items():
        low, high = result.estimate(name).bounds
        width = 1e-3 if name == "roc_auc" else 1e-3 + 1 / y.sum()
        assert low <= oracle(y, score) <= high <= low + width


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_forests_shares_of_votes_are_exact(dtype):
    random = np.random.default_rng(0)
    y = random.random(3000) < 0.3
    score = (random.binomial(100, 0.4 + 0.05 * y) / 100).astype(dtype)
    estimate = curves(y, score, None, ["roc_auc"], approximate=True).estimate("roc_auc")
    assert estimate.bounds == pytest.approx([sklearn.roc_auc_score(y, score)] * 2, abs=1e-11)


def test_shortening_keeps_the_order_and_flags_all_that_it_joins():
    marks = np.arange(1003) / 1000
    marks = np.concatenate([marks, marks.astype(np.float32)])
    steps = [0, 1e-16, 1e-9, 1e-7, 1e-5, 1e-4, 2.4e-4, 5e-4]
    scores = np.add.outer(marks, [*steps, *np.negative(steps)]).ravel()
    scores = np.unique([*scores, *-scores, 5e-324, 1e300, np.inf, -np.inf])
    short = quantize(scores)
    assert (short[1:] >= short[:-1]).all()
    assert is_quantized(short)[1:][short[1:] == short[:-1]].all()
    assert (short == scores)[~is_quantized(short)].all()


def test_the_other_class_of_one_crowded_score_is_bounded_as_narrowly():
    y, score = population("near 1", 20_000)
    low, high = curves(y, score, None, "auc_macro", approximate=True).estimate("auc_macro").bounds
    assert low <= sklearn.roc_auc_score(y, score) <= high <= low + 1e-3


def saved_arrays(evaluator, path):
    evaluator.save(path)
    with zipfile.ZipFile(path) as archive:
        return [
            {
                name: np.load(io.BytesIO(archive.read(entry["member"]))).tolist()
                for name, entry in tally["arrays"].items()
            }
            for breakdown in json.loads(archive.read("manifest.json"))["breakdowns"]
            for tally in breakdown["tallies"]
        ]


@pytest.mark.parametrize("metric", ["roc_auc", "median_absolute_error"])
@given(data=st.data())
def test_any_partitioning_gives_the_same_state(tmp_path, metric, data):
    size = 12_000
    y, score = population("ordinary", size)
    columns = {"y_true": y * 1.0, "y_score" if metric == "roc_auc" else "y_pred": score}
    columns |= {"by": np.arange(size) // 5000, "unit": np.arange(size) % 999}

    def tallied(rows):
        evaluator = sy.Evaluator(metric, approximate=True, confidence=0.95)
        evaluator.update(**{name: column[rows] for name, column in columns.items()})
        return evaluator

    cuts = sorted(data.draw(st.lists(st.integers(0, size), min_size=1, max_size=6)))
    shards = [tallied(rows) for rows in np.split(np.arange(size)[::-1], cuts)]
    while len(shards) > 1:
        shards = data.draw(st.permutations(shards))
        shards[0].merge(shards.pop())
    path = tmp_path / "state"
    assert saved_arrays(shards[0], path) == saved_arrays(tallied(slice(None)), path)


def test_the_state_stops_growing_with_the_rows(tmp_path):
    evaluator, sizes = sy.Evaluator("roc_auc", approximate=True), []
    for seed in range(10):
        y, score = population("ordinary", 200_000, seed)
        evaluator.update(y, y_score=score)
        evaluator.save(tmp_path / "state")
        sizes.append((tmp_path / "state").stat().st_size)
    assert sizes[-1] < 1.5 * sizes[0] < 600_000


def test_an_exact_result_has_no_bounds():
    y, score = population("ordinary", 100)
    assert curves(y, score, None).estimate("roc_auc").bounds is None
