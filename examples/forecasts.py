"""Score point forecasts on each product's own scale, and quantile forecasts by their coverage."""

from pathlib import Path

import polars as pl

import steelyard as sy

demand = pl.read_csv(Path(__file__).parent / "data" / "demand.csv")
models = {"last_week": "last_week", "weekday_mean": "weekday_mean"}
metrics = ["mase", "rmse(average=unit)"]
print(
    sy.compare(demand, "sold", models, scale="scale", unit="product", metrics=metrics), end="\n\n"
)

middle, spread = pl.col("weekday_mean"), 1.2 * pl.col("scale")
ranged = demand.with_columns(q10=middle - spread, q50=middle, q90=middle + spread)
print(sy.evaluate(ranged, "sold", ["q10", "q50", "q90"], quantiles=[0.1, 0.5, 0.9], unit="product"))
