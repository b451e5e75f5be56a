"""Precision over all batches is not the mean of each batch's precision."""

import steelyard as sy

labels = [[1, 1, 1, 0], [1, 1, 1, 0], [1, 1, 1, 0], [1, 1, 1, 0]]
predictions = [[1, 0, 0, 0], [1, 1, 0, 0], [1, 1, 1, 0], [0, 1, 1, 1]]

evaluator = sy.Evaluator(["precision"])
per_batch = []
for number, (y_true, y_pred) in enumerate(zip(labels, predictions, strict=True), 1):
    per_batch.append(evaluator.step(y_true, y_pred)["precision"])
    so_far, state = evaluator.compute()["precision"], evaluator.state()
    print(
        f"batch {number}: alone {per_batch[-1]:.4f}, so far {so_far:.4f} "
        f"(tp {state['tp']:g}, fp {state['fp']:g})"
    )

print(f"overall precision: {evaluator.compute()['precision']:.4f}")
print(f"mean of the batches, which is not the same: {sum(per_batch) / len(per_batch):.4f}")
