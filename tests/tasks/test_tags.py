"""Entity metrics against seqeval."""

import random

import pytest
from pytest import approx
from seqeval import metrics as seqeval
from seqeval.scheme import IOB2, IOBES

import steelyard as sy

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def tagged(seed, prefixes):
    """Tags in any order, well formed or not."""
    rng = random.Random(seed)
    tags = ["O"] * 3 + [f"{prefix}-{kind}" for prefix in prefixes for kind in ("PER", "LOC", "A-B")]
    truth = [rng.choices(tags, k=rng.randint(0, 9)) for _ in range(200)]
    return truth, [
        [tag if rng.random() < 0.8 else rng.choice(tags) for tag in row] for row in truth
    ]


@pytest.mark.parametrize("average", ["micro", "macro", "weighted", None])
@pytest.mark.parametrize(
    ("prefixes", "ours", "theirs"),
    [
        ("BI", "", {}),
        ("BIES", "", {}),
        ("BI", "mode=strict, ", {"mode": "strict", "scheme": IOB2}),
        ("BIES", "mode=strict, scheme=iobes, ", {"mode": "strict", "scheme": IOBES}),
    ],
)
def test_each_metric_equals_seqevals(prefixes, ours, theirs, average):
    truth, predicted = tagged(len(ours), prefixes)
    for name in ("precision", "recall", "f1"):
        metric = f"entity_{name}({ours}average={average or 'none'})"
        found = sy.evaluate(y_true=truth, y_pred=predicted, metrics=metric)[metric]
        right = getattr(seqeval, f"{name}_score")(truth, predicted, average=average, **theirs)
        assert (found if average else list(found.values())) == approx(right, rel=1e-12)


def test_sentences_of_unequal_length_are_refused_by_row():
    with pytest.raises(sy.InputError, match="Row 1"):
        sy.evaluate(y_true=[["O"], ["B-X", "O"]], y_pred=[["O"], ["O"]], task="tags")


def test_shards_with_different_types_merge():
    metric = "entity_f1(average=none)"
    one, other = sy.Evaluator(metric), sy.Evaluator(metric)
    one.update([["B-X", "O"]], [["B-X", "B-X"]])
    other.update([["B-A"]], [["B-A"]])
    one.merge(other)
    assert one.compute()[metric] == approx({"A": 1, "X": 2 / 3})
