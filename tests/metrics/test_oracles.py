from dataclasses import replace
from functools import cache, partial

import numpy as np
import pytest
import sklearn

import steelyard as sy
from tests.metrics.cases import TABULAR, cases_of, disagreements, expected, found
from tests.metrics.oracles import ORACLES
from tests.metrics.samples import SAMPLES

PAIRS = [
    (sample, name) for sample in SAMPLES for name in dict.fromkeys(c.name for c in cases_of(sample))
]


@pytest.fixture(autouse=True)
def quick_oracles():
    with sklearn.config_context(skip_parameter_validation=True, assume_finite=True):
        yield


@cache
def evaluated(name, weighted):
    sample = SAMPLES[name].weighted().sliced() if weighted else SAMPLES[name]
    evaluator = sy.Evaluator(map(str, cases_of(name)), task=sample.task)
    evaluator.update(**sample.arguments)
    return sample, evaluator.compute()


def test_every_built_in_metric_has_an_oracle():
    assert set(ORACLES) == set(TABULAR)


def test_every_oracle_is_tried_on_every_task_that_its_metric_declares():
    tried = {(name, SAMPLES[sample].task) for sample, name in PAIRS}
    tasks = {sample.task for sample in SAMPLES.values()} | {"topk"}
    declared = {(name, task) for name, each in TABULAR.items() for task in tasks & set(each.tasks)}
    assert declared - tried <= {
        (name, task)
        for name in ("roc_curve", "pr_curve", "det_curve")
        for task in ("multiclass", "multilabel")
    }


@pytest.mark.parametrize(("name", "metric"), PAIRS)
def test_a_metric_equals_its_oracle_plain_weighted_and_on_a_slice(name, metric):
    cases = [case for case in cases_of(name) if case.name == metric]
    for weighted in (False, True):
        sample, result = evaluated(name, weighted)
        assert not disagreements(cases, partial(found, result), partial(expected, sample=sample))
    ours = partial(found, result, slice={"by": "b"})
    assert not disagreements(cases, ours, partial(expected, sample=sample.take(sample.by == "b")))


def unlearnt(sample):
    """The predictions of the majority class, the prevalence, or the mean."""
    y, w = sample.y_true, sample.weights
    shares = np.average(np.eye(4)[y] if sample.task == "multiclass" else y, axis=0, weights=w)
    if sample.task == "regression":
        return replace(sample, y_pred=np.broadcast_to(shares, y.shape))
    commonest = shares.argmax() if sample.task == "multiclass" else (shares > 0.5).astype(int)
    y_pred, y_score = (
        np.broadcast_to(commonest, y.shape),
        np.broadcast_to(shares, sample.y_score.shape),
    )
    return replace(sample, y_pred=y_pred, y_score=y_score)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["binary", "multiclass", "multilabel", "regression", "outputs"])
def test_trivial_is_the_oracle_on_a_predictor_that_has_learnt_nothing(name):
    sample, result = evaluated(name, True)
    ours = partial(found, result, field="trivial")
    cases = [
        case
        for case in cases_of(name)
        if not case.metric.table and None not in np.ravel(ours(case)).tolist()
    ]
    assert len(cases) > 4
    assert not disagreements(cases, ours, partial(expected, sample=unlearnt(sample)))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["binary", "regression", "topk", "ranking"])
@pytest.mark.parametrize("seed", range(6))
def test_a_value_on_a_few_tied_rows_is_its_oracles_unless_undefined(name, seed):
    rng, sample = np.random.default_rng(seed), SAMPLES[name]
    firsts = [np.argmin(sample.y_true), np.argmax(sample.y_true)] if name == "binary" else [0, 1]
    sample = sample.take(np.isin(sample.units, [*firsts, *rng.integers(0, 40, seed)]))
    role = "y_pred" if name == "regression" else "y_score"
    coarse = np.ceil(getattr(sample, role) * 4) / 4
    weight = rng.choice([0.5, 1, 2], 40 + sample.units.size)[sample.units] if seed % 2 else None
    sample = replace(sample, **{role: coarse}, sample_weight=weight)
    evaluator = sy.Evaluator(map(str, cases_of(name)), task=sample.task)
    evaluator.update(**sample.arguments)
    ours = partial(found, evaluator.compute())
    cases = [case for case in cases_of(name) if not np.isnan(ours(case)).any()]
    assert len(cases) > 0.7 * len(cases_of(name))
    assert not disagreements(cases, ours, partial(expected, sample=sample))
