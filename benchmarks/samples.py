"""Seeded predictions of a middling model."""

from __future__ import annotations

import numpy as np

ROWS = 10_000_000


def scored(rows: int = ROWS, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Labels, 30% of them positive, and distinct probabilities."""
    random = np.random.default_rng(seed)
    truth = (random.random(rows) < 0.3).astype(np.int64)
    return truth, 1 / (1 + np.exp(1.5 - 1.5 * truth - random.standard_normal(rows)))


def labelled(classes: int = 2, rows: int = ROWS) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(1)
    truth = random.integers(classes, size=rows)
    return truth, np.where(random.random(rows) < 0.7, truth, random.integers(classes, size=rows))


def amounts(rows: int = ROWS) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(2)
    truth = random.uniform(10, 100, rows)
    return truth, truth + random.normal(0, 5, rows)
