"""What holds for every metric, in every way that it can be asked for."""

import pickle
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pytest

import steelyard as sy
from tests.metrics.cases import cases_of, disagreements, found
from tests.metrics.samples import SAMPLES

every_task = pytest.mark.parametrize("name", SAMPLES)


def fed(name, *batches, **options):
    evaluator = sy.Evaluator(map(str, cases_of(name)), task=SAMPLES[name].task, **options)
    for batch in batches:
        evaluator.update(**batch.arguments)
    return evaluator


@cache
def one_pass(name, weighted):
    sample = SAMPLES[name].weighted().sliced() if weighted else SAMPLES[name]
    return sample, fed(name, sample).compute()


def differing(cases, left, right, **where):
    return disagreements(cases, partial(found, left, **where), partial(found, right, **where))


def parts(sample, rng):
    """Shuffled batches that hold whole queries. One is empty, and one holds a single unit."""
    part = rng.choice([1, 2, 3], sample.units.max() + 1, p=[0.05, 0.25, 0.7])
    part[rng.integers(part.size)] = 4
    rows = rng.permutation(sample.units.size)
    return [sample.take(rows[part[sample.units[rows]] == at]) for at in rng.permutation(5)]


@every_task
@pytest.mark.parametrize("weighted", [False, True])
def test_any_split_order_and_merge_equals_one_pass(name, weighted):
    sample, whole = one_pass(name, weighted)
    first, second, third, *others = parts(sample, np.random.default_rng(weighted))
    total, middle = fed(name, first, second), fed(name, third)
    middle.merge(pickle.loads(pickle.dumps(fed(name, others[0]))))
    total.merge(middle)
    total.update(**others[1].arguments)
    result = total.compute()
    assert not differing(cases_of(name), result, whole)
    if weighted:
        assert not differing(cases_of(name), result, whole, slice={"by": "b"})


@pytest.mark.parametrize("name", ["binary", "multiclass", "regression"])
def test_batches_that_are_sorted_by_the_truth_equal_one_pass(name):
    sample, whole = one_pass(name, False)
    rows = np.array_split(np.argsort(-sample.y_true), 6)
    assert not differing(cases_of(name), fed(name, *map(sample.take, rows)).compute(), whole)


@every_task
def test_a_weight_equals_that_many_copies_of_the_row(name):
    sample = SAMPLES[name]
    times = np.random.default_rng(2).integers(0, 4, sample.units.size)[sample.units]
    copies = sample.take(np.repeat(np.arange(times.size), times))
    if sample.query is not None:
        copy = np.concatenate([np.arange(count) for count in times])
        copies = replace(copies, query=copies.query * 4 + copy)
    weighted = replace(sample, sample_weight=times)
    assert not differing(cases_of(name), fed(name, weighted).compute(), fed(name, copies).compute())


@every_task
def test_the_scale_of_the_weights_changes_only_counts(name):
    sample, whole = one_pass(name, True)
    counts = ("tp", "fp", "fn", "tn", "confusion_matrix", "calibration_curve")
    cases = [case for case in cases_of(name) if case.name not in counts]
    scaled = replace(sample, sample_weight=sample.sample_weight * 3e-60)
    assert not differing(cases, fed(name, scaled).compute(), whole)


@every_task
def test_a_slice_equals_its_rows_alone(name):
    sample, whole = one_pass(name, True)
    alone = fed(name, replace(sample.take(sample.by == "a"), by=None)).compute()
    sliced = partial(found, whole, slice={"by": "a"})
    assert not disagreements(cases_of(name), sliced, partial(found, alone))


@every_task
def test_asking_for_intervals_changes_no_value(name):
    sample, whole = one_pass(name, False)
    assert not differing(cases_of(name), fed(name, sample, confidence=0.95).compute(), whole)


@every_task
def test_a_metric_alone_equals_itself_among_all_others(name):
    sample, whole = one_pass(name, False)

    def alone(case):
        evaluator = sy.Evaluator(str(case), task=sample.task)
        evaluator.update(**sample.arguments)
        return found(evaluator.compute(), case)

    cases = [case for case in cases_of(name) if case.average in (None, "macro")]
    assert not disagreements(cases, alone, partial(found, whole))


def spoilt(sample, role, value):
    """The last cell is bad, so that every kernel has passed good rows before it meets it."""
    array = getattr(sample, role).astype(float)
    array.flat[-1] = value
    return replace(sample, **{role: array})


@every_task
def test_a_refused_batch_leaves_the_state_as_it_was(name):
    sample, whole = one_pass(name, True)
    early = sample.units % 2 == 0
    evaluator, late = fed(name, sample.take(early)), sample.take(~early)
    before = repr(evaluator.state())
    roles = {"y_true", "y_pred", "y_score", "sample_weight"} & sample.arguments.keys()
    refused = [spoilt(late, role, np.nan) for role in sorted(roles)]
    refused += [spoilt(late, "sample_weight", -1), replace(late, y_true=late.y_true[1:])]
    for batch in refused:
        with pytest.raises(sy.InputError):
            evaluator.update(**batch.arguments)
        assert repr(evaluator.state()) == before
    evaluator.update(**late.arguments)
    assert not differing(cases_of(name), evaluator.compute(), whole)


@every_task
def test_every_metric_refuses_a_nan_in_what_it_reads(name):
    sample, swallowed = SAMPLES[name], []
    outputs = replace(sample, y_pred=None) if sample.y_score is not None else sample
    role = "y_pred" if outputs.y_score is None else "y_score"
    for case in {(case.name, case.average): case for case in cases_of(name)}.values():
        for batch in (spoilt(outputs, "y_true", np.nan), spoilt(outputs, role, np.nan)):
            try:
                sy.Evaluator(str(case), task=sample.task).update(**batch.arguments)
                swallowed.append(str(case))
            except sy.InputError as error:
                assert "NaN" in str(error), case
    assert not swallowed


@every_task
def test_before_any_row_every_metric_is_nan_with_the_reason(name):
    estimates = fed(name).compute().estimates
    assert len(estimates) == len(cases_of(name))
    assert all(np.isnan(each.value) and "no rows yet" in each.note for each in estimates)


@every_task
def test_on_a_single_row_every_value_is_in_range_or_nan_with_a_reason(name):
    sample = SAMPLES[name]
    result = fed(name, sample.take(sample.units == 0), confidence=0.95).compute()
    metrics = {str(case): case.metric for case in cases_of(name)}
    for each in result.estimates:
        low, high = metrics[each.metric].range
        assert "Undefined" in each.note if np.isnan(each.value) else low <= each.value <= high, each
        assert "its formula divides by zero" not in (each.note or ""), each
