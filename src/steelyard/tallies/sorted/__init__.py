"""The sorted tally, which keeps every score for exact curves and quantiles."""
