"""Error rates of the tests over folds, seeds and many models, and of gates over many slices.

python -m benchmarks.resampling [--replications N]
"""

from __future__ import annotations

import argparse
from collections.abc import Callable

import numpy as np

import steelyard as sy

ROWS = 200
Learner = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""From training features and labels, and test features, to predicted labels."""


def nearest_mean(x: np.ndarray, y: np.ndarray, test: np.ndarray) -> np.ndarray:
    positive, negative = x[y].mean(axis=0), x[~y].mean(axis=0)
    return (test - (positive + negative) / 2) @ (positive - negative) > 0


def nearest_neighbour(x: np.ndarray, y: np.ndarray, test: np.ndarray) -> np.ndarray:
    return y[((x**2).sum(axis=1) - 2 * test @ x.T).argmin(axis=1)]


LEARNERS: dict[str, Learner] = {"stable": nearest_mean, "unstable": nearest_neighbour}


def _rejected(result: sy.Result) -> float:
    """Each replication is a slice."""
    return float(np.mean([each.p < 0.05 for each in result.differences if each.slice and each.p]))


def false_findings(
    learner: str, folds: int, repeats: int, replications: int, advantage: float = 0.0
) -> tuple[float, float]:
    """With the corrected test, and with the rows pooled. Each model has its own features."""
    random, rows = np.random.default_rng(0), []
    for replication in range(replications):
        y = random.random(ROWS) < 0.5
        features = [
            random.normal(size=(ROWS, 5)) + gap * y[:, None] for gap in (0.5, 0.5 + advantage)
        ]
        for repeat in range(repeats):
            fold, guesses = random.permutation(ROWS) % folds, np.empty((2, ROWS), bool)
            for at in range(folds):
                for x, into in zip(features, guesses, strict=True):
                    into[fold == at] = LEARNERS[learner](
                        x[fold != at], y[fold != at], x[fold == at]
                    )
            rows.append(np.broadcast_arrays(replication, repeat, fold, y, *guesses))
    by, repeat, fold, y, a, b = np.hstack(rows)
    data = {"y_true": y, "y_pred": {"a": a, "b": b}, "by": by, "metrics": "accuracy"}
    return _rejected(sy.compare(**data, fold=fold, repeat=repeat)), _rejected(sy.compare(**data))


def false_findings_over_seeds(seeds: int, replications: int) -> tuple[float, float]:
    """With `repeat`, and without. Each seed's model is better or worse by chance."""
    random, shape = np.random.default_rng(0), (replications, seeds, 2 * ROWS)
    difficulty = random.normal(size=(replications, 1, 2 * ROWS))
    right = {
        model: (difficulty + random.normal(size=shape) + random.normal(0, 0.2, (*shape[:2], 1)) < 1)
        for model in "ab"
    }
    by, seed, unit = np.indices(shape).reshape(3, -1)
    guesses = {model: each.ravel() for model, each in right.items()}
    data = {"y_true": by >= 0, "y_pred": guesses, "by": by, "unit": unit, "metrics": "accuracy"}
    return _rejected(sy.compare(**data, repeat=seed)), _rejected(sy.compare(**data))


def leaderboard_rates(models: int, replications: int, step: float = 0.01) -> tuple[float, ...]:
    """How often the best model may be best, and all rank intervals hold; and that set's size."""
    random, found = np.random.default_rng(0), []
    for _ in range(replications):
        common = random.normal(size=1000)
        errors = {
            str(at + 1): (1 + step * at) * (common + random.normal(size=1000))
            for at in range(models)
        }
        board = sy.compare(y_true=0 * common, y_pred=errors, metrics="mae", plots=False).leaderboard
        best = [each.model for each in board if each.may_be_best]
        held = all(each.rank_low <= int(each.model) <= each.rank_high for each in board)
        found.append(("1" in best, held, len(best)))
    return tuple(np.mean(found, axis=0).tolist())


def gate_failures(slices: int, replications: int) -> float:
    """How often some slice fails a gate when every slice's true accuracy is just at the limit."""
    random, by = np.random.default_rng(0), np.repeat(np.arange(slices), ROWS)
    gates = (
        sy.gate(by >= 0, random.random(by.size) < 0.9, by=by, require="accuracy >= 0.9")
        for _ in range(replications)
    )
    return float(np.mean([any(c.slice and c.outcome == "failed" for c in g.checks) for g in gates]))


def power_at_the_rows_needed(replications: int, gap: float = 0.05) -> float:
    random = np.random.default_rng(0)

    def compared(rows: int, **options: float) -> sy.Difference:
        losses = {"a": 10 + random.normal(size=rows), "b": 10 + gap + random.normal(size=rows)}
        return sy.compare(
            np.zeros(rows), losses, metrics="mae", plots=False, **options
        ).differences[0]

    sizes = (compared(500, detect=gap).rows_needed for _ in range(replications))
    return float(np.mean([compared(rows).verdict == "worse" for rows in sizes]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, prog="python -m benchmarks.resampling")
    parser.add_argument("--replications", type=int, default=1000)
    count = parser.parse_args().replications
    print(
        "| Equal learners | False findings | With the rows pooled | A real gap is found |\n"
        "|---|--:|--:|--:|"
    )
    for learner in LEARNERS:
        for folds, repeats in ((5, 1), (10, 1), (5, 10)):
            corrected, pooled = false_findings(learner, folds, repeats, count)
            power = false_findings(learner, folds, repeats, count // 4, advantage=0.4)[0]
            print(
                f"| {learner}, {repeats} × {folds} folds "
                f"| {corrected:.1%} | {pooled:.1%} | {power:.0%} |"
            )
    for seeds in (3, 10):
        print(
            "| {} training seeds | {:.1%} | {:.1%} | |".format(
                seeds, *false_findings_over_seeds(seeds, count)
            )
        )
    for models in (3, 10):
        best, ranks, size = leaderboard_rates(models, count)
        print(
            f"\n{models} models: the best may be best in {best:.1%}, in a set of {size:.1f}. "
            f"All rank intervals hold in {ranks:.1%}."
        )
    print(f"\nA gate on 50 slices, all at the limit, fails in {gate_failures(50, count):.1%}.")
    print(
        f"\nAt the rows that detect asks for, the power is {power_at_the_rows_needed(count):.1%}."
    )


if __name__ == "__main__":
    main()
