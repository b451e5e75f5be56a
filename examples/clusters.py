"""Score a classifier's labels as a clustering, where the clusters' names do not matter."""

from pathlib import Path

import polars as pl

import steelyard as sy

digits = pl.read_csv(Path(__file__).parent / "data" / "digits.csv")
renamed = digits.with_columns(cluster=pl.format("group {}", 9 - pl.col("bayes")))
print(sy.evaluate(renamed, "digit", "cluster", task="clustering"))
