"""Three classifiers: accuracy ties the last two, F1 prefers the third, and ten rows are too few."""

import steelyard as sy

truth = [1, 1, 0, 1, 0, 0, 0, 0, 0, 0]
models = {
    "first": [1, 1, 1, 1, 1, 1, 1, 1, 1, 1],
    "second": [0, 0, 0, 1, 0, 0, 0, 0, 0, 0],
    "third": [0, 1, 0, 1, 0, 0, 0, 0, 0, 1],
}

for name, predictions in models.items():
    alone = sy.evaluate(truth, predictions, metrics=["confusion_matrix", "precision", "recall"])
    (tn, fp), (fn, tp) = alone["confusion_matrix"].counts
    print(
        f"{name}: tp {tp}, fp {fp}, fn {fn}, tn {tn}, "
        f"precision {alone['precision']:.4f}, recall {alone['recall']:.4f}"
    )

print()
print(sy.compare(y_true=truth, y_pred=models, metrics=["accuracy", "f1"]))
