"""Tables whose columns have types: Parquet, Arrow, NumPy and Delta files, and frames."""
