import pytest

from steelyard.metrics.parse import parse
from steelyard.metrics.titles import in_sentence, metric_title


@pytest.mark.parametrize(
    ("spelling", "title", "midsentence"),
    [
        ("roc_auc", "ROC AUC", "ROC AUC"),
        ("f1_macro", "F1 (macro)", "F1 (macro)"),
        ("ndcg@10", "nDCG@10", "nDCG@10"),
        ("top_k_accuracy@5", "Top-5 accuracy", "top-5 accuracy"),
        ("tpr(threshold=0.3)", "Recall (threshold 0.3)", "recall (threshold 0.3)"),
        ("fbeta(beta=2, average=none)", "F-beta (beta 2)", "F-beta (beta 2)"),
        ("brier", "Brier score", "Brier score"),
        ("false_positive_rate", "False positive rate", "false positive rate"),
    ],
)
def test_a_metric_has_the_name_that_people_write(spelling, title, midsentence):
    assert (metric_title(parse(spelling)), in_sentence(title)) == (title, midsentence)
