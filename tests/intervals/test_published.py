import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import steelyard as sy

Z = stats.norm.ppf(0.975)


def published(shared, name):
    values = json.loads((shared / "data" / name / "expected.json").read_text())["values"]
    return {
        each["what"]: pytest.approx(each["value"], abs=0.5 * 10.0 ** -each["digits"])
        for each in values
    }


def by_delong(shared, *markers):
    return sy.evaluate(
        shared / "data/asah/asah.csv",
        y_true="outcome",
        y_score={marker: marker for marker in markers},
        pos_label="Poor",
        metrics="roc_auc",
        method="delong",
    )


@pytest.mark.parametrize("marker", ["wfns", "ndka", "s100b"])
def test_delongs_interval_is_the_published_one(shared, marker):
    right, found = published(shared, "asah"), by_delong(shared, marker).estimate("roc_auc")
    assert found.method == "delong"
    assert found.value == right[f"auc {marker}"]
    assert found.low == right[f"DeLong 95% CI low {marker}"]
    assert found.high == right[f"DeLong 95% CI high {marker}"]
    assert ((found.high - found.value) / Z) ** 2 == right[f"DeLong variance {marker}"]


@pytest.mark.parametrize("pair", ["wfns-s100b", "wfns-ndka", "ndka-s100b"])
def test_delongs_paired_test_is_the_published_one(shared, pair):
    right = published(shared, "asah")
    gap = by_delong(shared, *reversed(pair.split("-"))).difference("roc_auc")
    assert gap.method == "delong"
    assert gap.p == right[f"paired DeLong two-sided p {pair}"]
    assert gap.low == right[f"paired DeLong difference 95% CI low {pair}"]
    assert gap.high == right[f"paired DeLong difference 95% CI high {pair}"]


def test_intervals_of_proportions_are_newcombes(shared):
    right = {what: value for what, value in published(shared, "textbook").items() if "/" in what}
    assert len(right) == 14
    for what, value in right.items():
        method, _, end, share = what.split()
        hits, trials = map(int, share.split("/"))
        found = sy.evaluate(
            y_true=[1] * trials,
            y_pred=[1] * hits + [0] * (trials - hits),
            metrics="accuracy",
            method=method,
        ).estimate("accuracy")
        assert (found.method, getattr(found, end)) == (method, value), what


@pytest.mark.parametrize(
    ("metric", "sign"), [("accuracy", -1), ("recall", -1), ("error_rate", 1), ("fnr", 1)]
)
def test_mcnemars_test_on_agrestis_table(shared, metric, sign):
    table = pd.read_csv(shared / "data/textbook/mcnemar_agresti.csv")
    models = {name: np.repeat(table[name].to_numpy(), table["count"]) for name in table.columns[:2]}
    gap = sy.compare(y_true=np.ones(1600, int), y_pred=models, metrics=metric).difference(metric)
    assert gap.p == published(shared, "textbook")["McNemar exact p"]
    assert (gap.method, gap.verdict) == ("mcnemar", "worse")
    assert gap.value == pytest.approx(sign * (150 - 86) / 1600)
    assert gap.low < gap.value < gap.high


def test_a_difference_that_is_sure_by_row_is_open_by_series(shared):
    path = shared / "data/m4_hourly/m4_hourly.csv"
    by_row, by_series = (
        sy.compare(
            path, y_true="actual", y_pred={"a": "naive2", "b": "sub024"}, metrics="mae", unit=unit
        ).difference("mae")
        for unit in (None, "series")
    )
    frame = pd.read_csv(path)
    gaps = (frame.sub024 - frame.actual).abs() - (frame.naive2 - frame.actual).abs()
    oracle = stats.ttest_1samp(gaps.groupby(frame.series).mean(), 0)
    assert by_row.p < 1e-5
    assert by_series.p == pytest.approx(oracle.pvalue, abs=0.05)
    assert (by_row.verdict, by_series.verdict) == ("worse", "inconclusive")
