"""Precision at k over a stream, with the TensorFlow drop-in.

The labels 10 and 15 are outside the ten scored classes. TensorFlow, and so the drop-in, counts them
as never found. Steelyard's own `precision@10` refuses them, as a likely mistake.
"""

from steelyard.compat import tf

scores = [[7, 5, 10, 6, 3, 1, 8, 12, 31, 88]]

metric = tf.precision_at_k(k=10)
print(f"before any batch: {metric.result()}")

for labels in ([[1, 5, 10]], [[1, 10, 15]]):
    so_far = metric.update(labels=labels, predictions=scores)
    print(f"after {labels}: {so_far} from {metric.variables}")
