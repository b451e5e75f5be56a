"""Small seeded predictions for each task, with tied scores and slices of unequal size."""

from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class Sample:
    task: str
    y_true: np.ndarray
    y_pred: np.ndarray | None = None
    y_score: np.ndarray | None = None
    query: np.ndarray | None = None
    item: np.ndarray | None = None
    sample_weight: np.ndarray | None = None
    by: np.ndarray | None = None

    @property
    def arguments(self):
        """For `update` and `evaluate`."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        return {name: value for name, value in given.items() if name != "task"}

    @property
    def units(self):
        """The number of each row or, in a long table, of its query."""
        if self.query is None:
            return np.arange(len(self.y_true))
        return np.unique(self.query, return_inverse=True)[1]

    @property
    def weights(self):
        return np.ones(len(self.y_true)) if self.sample_weight is None else self.sample_weight

    def take(self, rows):
        return replace(self, **{name: value[rows] for name, value in self.arguments.items()})

    def weighted(self):
        weights = np.random.default_rng(1).uniform(0.1, 3, len(self.y_true))
        return replace(self, sample_weight=weights[self.units])

    def sliced(self):
        return replace(self, by=np.array(["a", "b", "a"])[self.units % 3])


def _binary(rng):
    truth = (rng.random(150) < 0.35).astype(int)
    score = np.round(1 / (1 + np.exp(-rng.normal(1.5 * truth - 0.8))), 2)
    return Sample("binary", truth, (score >= 0.5).astype(int), score)


def _multiclass(rng):
    truth = rng.choice(4, 240, p=[0.2, 0.4, 0.25, 0.15])
    votes = rng.integers(1, 9, (240, 4)) + 3 * np.eye(4)[truth]
    return Sample("multiclass", truth, votes.argmax(axis=1), votes / votes.sum(axis=1)[:, None])


def _multilabel(rng):
    truth = (rng.random((120, 3)) < [0.3, 0.65, 0.4]).astype(int)
    score = np.round(1 / (1 + np.exp(-rng.normal(1.4 * truth - 0.7))), 2)
    return Sample("multilabel", truth, (score >= 0.5).astype(int), score)


def _regression(rng, shape):
    truth = np.round(rng.gamma(3, 2, shape) + 0.2, 1)
    return Sample("regression", truth, np.round(truth * rng.lognormal(0.1, 0.3, shape) + 0.1, 1))


def _topk(rng):
    ids = np.array([rng.permutation(8)[:4] for _ in range(60)])
    padded = np.where(rng.random(ids.shape) < 0.45, -1, ids)
    return Sample("topk", padded, y_score=np.round(rng.normal(size=(60, 8)), 1))


def _ranking(rng):
    query = rng.permutation(np.repeat(np.arange(40), rng.integers(1, 13, 40)))
    grade = rng.choice(4, query.size, p=[0.55, 0.25, 0.1, 0.1])
    score = np.round(rng.normal(0.3 * grade) * 2) / 2
    return Sample("ranking", grade, y_score=score, query=query, item=rng.permutation(query.size))


SAMPLES = {
    "binary": _binary(np.random.default_rng(0)),
    "multiclass": _multiclass(np.random.default_rng(0)),
    "multilabel": _multilabel(np.random.default_rng(0)),
    "regression": _regression(np.random.default_rng(0), 90),
    "outputs": _regression(np.random.default_rng(0), (90, 3)),
    "topk": _topk(np.random.default_rng(0)),
    "ranking": _ranking(np.random.default_rng(0)),
}
