"""Mean average precision at k. With one relevant class, a row scores 1 / rank, or 0 past k."""

import steelyard as sy
from steelyard.compat import tf

labels = [[2], [1], [0], [3], [0]]
scores = [
    [0.1, 0.2, 0.6, 0.1],  # class 2 ranks first
    [0.8, 0.05, 0.1, 0.05],  # class 1 ranks third: its tie goes to the lower class id
    [0.3, 0.4, 0.1, 0.2],  # second
    [0.6, 0.25, 0.1, 0.05],  # fourth
    [0.1, 0.2, 0.6, 0.1],  # third
]

cuts = [1, 2, 3, 4]
result = sy.evaluate(labels, y_score=scores, metrics=[f"map@{k}" for k in cuts])
for k in cuts:
    drop_in = tf.average_precision_at_k(k).update(labels, scores)
    print(f"map@{k}: {result[f'map@{k}']:.4f}, and by the TensorFlow drop-in {drop_in:.4f}")
