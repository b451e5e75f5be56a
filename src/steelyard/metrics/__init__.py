"""One declaration for each metric, in a file for each family. Importing them lists them."""

from steelyard.metrics import (
    classification,
    correlations,
    curves,
    decisions,
    deviances,
    diagnostics,
    probabilities,
    ranking,
    regression,
    tables,
)

__all__ = [
    "classification",
    "correlations",
    "curves",
    "decisions",
    "deviances",
    "diagnostics",
    "probabilities",
    "ranking",
    "regression",
    "tables",
]
