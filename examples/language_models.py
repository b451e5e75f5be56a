"""Compare the real answers of two small language models, as text and then as scores.

It needs the extra `text`. Four questions share each passage, so the passage is the unit.
"""

from pathlib import Path

import polars as pl

import steelyard as sy

answers = pl.read_csv(Path(__file__).parent / "data" / "answers.csv")
models = {"t5": "t5", "flan": "flan"}
print(
    sy.compare(answers, "answer", models, metrics=["token_f1", "exact_match"], unit="passage"),
    end="\n\n",
)

# A harness gives a score for each question and no truth. This one accepts any mention of it.
scores = answers.with_columns(
    pl.col(name).str.contains(pl.col("answer"), literal=True) for name in models
)
print(sy.compare(scores, values=models, unit="passage", by="kind"))
