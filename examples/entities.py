"""Score whole entities. One wrong tag costs both a miss and a false alarm."""

import steelyard as sy

truth = [["B-ORG", "I-ORG", "O", "B-LOC"], ["B-LOC", "O"], ["O", "B-ORG"]]
predicted = [["B-ORG", "O", "O", "B-LOC"], ["B-LOC", "O"], ["O", "B-ORG"]]
print(sy.evaluate(y_true=truth, y_pred=predicted, task="tags", confidence=None))
