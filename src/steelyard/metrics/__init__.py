"""One declaration for each metric, and a file for each family. Importing them lists them."""

from steelyard.metrics import (  # noqa: F401
    classification,
    clustering,
    correlations,
    curves,
    decisions,
    deviances,
    diagnostics,
    entities,
    forecasts,
    probabilities,
    ranking,
    regression,
    tables,
    text,
    values,
)
