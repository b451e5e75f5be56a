"""How often intervals hold the true value, and how often paired tests find what is not there.

    python -m benchmarks.coverage [main] [sizes] [others] [threshold] [--replications N]

Each replication is a slice of one large sample, so a single pass evaluates them all. The value on
the whole sample stands for the true one: it is the root of the replications times more precise.
"""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import steelyard as sy

ROWS = 2000
SIZES = (50, 100, 200, 500)
UNIT_ROWS = 10
DESIGNS = ("plain", "weighted", "clustered")
MODELS = ("a", "b")
IMDB = Path(__file__).resolve().parents[2] / "shared" / "data" / "cleanlab"
Arguments = dict[str, Any]


class Sample:
    """Rows in replications of about `rows` each. Clustered ones come in units of unequal size."""

    def __init__(self, design: str, rows: int, replications: int, seed: int) -> None:
        self.random = np.random.default_rng([seed, rows, DESIGNS.index(design)])
        self.unit = None
        if design == "clustered":
            units = rows // UNIT_ROWS
            sizes = self.random.geometric(1 / UNIT_ROWS, units * replications)
            self.unit = np.repeat(np.arange(sizes.size), sizes)
            self.replication = self.unit // units
        else:
            self.replication = np.repeat(np.arange(replications), rows)
        self.size = self.replication.size
        self.difficulty = self.noise()
        # Hard rows weigh more, so that ignoring the weights would give another value.
        self.weight = None
        if design == "weighted":
            self.weight = np.exp(0.2 * self.difficulty + 0.6 * self.noise())

    def noise(self, *shape: int) -> np.ndarray:
        """Standard normal. A unit's rows share 30% of its variance."""
        own = self.random.standard_normal((self.size, *shape), np.float32)
        if self.unit is None:
            return own
        shared = self.random.standard_normal((self.unit[-1] + 1, *shape), np.float32)
        return 0.7**0.5 * own + 0.3**0.5 * shared[self.unit]

    def errors(self, *shape: int) -> Iterator[tuple[str, np.ndarray]]:
        """Of two models that are equally good, and that agree in part."""
        common = self.noise(*shape)
        scale = np.exp(0.2 * self.difficulty).reshape(-1, *(1,) * len(shape))
        for model in MODELS:
            yield model, scale * (0.8 * common + 0.6 * self.noise(*shape))


def binary(sample: Sample, *, cut: float = 0.52, gap: float = 1.5, slope: float = 1.0) -> Arguments:
    """30% positive, with an AUC near 0.85 and probabilities that are about right."""
    truth = sample.noise() > cut
    prior = np.log(truth.mean() / (1 - truth.mean()))
    logits = {
        model: slope * (prior + gap * (gap * (truth - 0.5) + error))
        for model, error in sample.errors()
    }
    scores = {model: 1 / (1 + np.exp(-logit.astype(float))) for model, logit in logits.items()}
    return {"y_true": truth, "y_score": scores}


def multiclass(sample: Sample) -> Arguments:
    """Four classes, of 40%, 30%, 20% and 10%."""
    truth = np.digitize(sample.noise(), [-0.253, 0.524, 1.282])
    signal = np.float32(1.5) * (truth[:, None] == np.arange(4))
    guesses = {model: (signal + error).argmax(axis=1) for model, error in sample.errors(4)}
    return {"y_true": truth, "y_pred": guesses}


def regression(sample: Sample, *, tail: float = 0.0) -> Arguments:
    """R² near 0.7. With `tail`, each row's errors are scaled by a lognormal of that spread."""
    truth = 2 * sample.noise()
    scale = np.exp(tail * sample.noise()) if tail else 1
    guesses = {model: truth + scale * error for model, error in sample.errors()}
    return {"y_true": truth, "y_pred": guesses}


def ranking(sample: Sample) -> Arguments:
    """Six items for each query, of which about two are relevant."""
    relevant = sample.noise(6) > 0.43
    scores = {model: relevant + error for model, error in sample.errors(6)}
    truth = np.where(relevant, np.arange(6, dtype=np.int8), np.int8(-1))
    return {"y_true": truth, "y_score": scores, "task": "topk"}


def declare_custom_totals() -> None:
    @sy.metric(tally=sy.Counts, best="highest")
    def custom_profit(counts: sy.Counts) -> np.ndarray:
        return 40 * counts.tp - 15 * counts.fp

    @sy.metric(tally=sy.Sum, best="lowest", tasks="regression")
    def custom_shortfall(rows: Any) -> np.ndarray:
        return np.maximum(rows.y_true - rows.y_pred, 0)


@dataclass(frozen=True)
class Case:
    make: Callable[[Sample], Arguments]
    metrics: tuple[str, ...]
    remark: str = ""


MAIN = (
    Case(binary, ("f1", "roc_auc", "average_precision", "log_loss")),
    Case(multiclass, ("f1_macro",)),
    Case(regression, ("mae", "r2", "median_absolute_error")),
    Case(ranking, ("ndcg@3",)),
)
OTHERS = (
    Case(binary, ("accuracy", "recall", "mcc")),
    Case(binary, ("ks", "equal_error_rate", "lift", "recall_at_precision(precision=0.7)")),
    Case(binary, ("precision_at_recall", "sensitivity_at_specificity", "custom_profit")),
    Case(regression, ("error_quantile", "error_quantile(q=0.99)", "custom_shortfall")),
    Case(partial(binary, slope=2), ("calibration_error",), "overconfident"),
    Case(binary, ("calibration_error",), "nearly calibrated"),
    Case(
        partial(binary, cut=2.05, gap=2.5),
        ("f1", "precision", "roc_auc", "average_precision"),
        "2% positive",
    ),
    Case(partial(regression, tail=1), ("mae", "rmse"), "heavy tails"),
)


@dataclass(frozen=True)
class Rates:
    """Shares of the replications. The first two are of those that were given an answer."""

    covered: float
    rejected: float
    withheld: float

    def __str__(self) -> str:
        if self.withheld == 1:
            return "withheld"
        withheld = f" ({self.withheld:.0%} withheld)" * (self.withheld >= 0.005)
        return f"{100 * self.covered:.1f} / {100 * self.rejected:.1f}{withheld}"


def simulate(
    case: Case, design: str, rows: int, replications: int, seed: int = 0, **overrides: Any
) -> dict[str, Rates]:
    sample = Sample(design, rows, replications, seed)
    arguments = case.make(sample) | {"sample_weight": sample.weight, "unit": sample.unit}
    result = sy.compare(
        **(arguments | overrides),
        by=sample.replication,
        metrics=case.metrics,
        plots=False,
        threads=1,
    )
    rates = {}
    for metric in case.metrics:
        own = (each for each in result.estimates if (each.metric, each.model) == (metric, "a"))
        whole, *parts = own
        # The custom metrics are totals, whose true value grows with the rows.
        share = metric.startswith("custom_") / whole.n
        covered = [
            part.low <= whole.value * (share * part.n or 1) <= part.high
            for part in parts
            if part.low is not None
        ]
        gaps = (gap for gap in result.differences if gap.metric == metric and gap.slice)
        rejected = [gap.p < 0.05 for gap in gaps if gap.p is not None]
        rates[metric] = Rates(_mean(covered), _mean(rejected), 1 - len(covered) / len(parts))
    return rates


def _mean(values: Sequence[Any]) -> float:
    return float(np.mean(values)) if values else np.nan


def held_out(
    folder: Path, rows: int, splits: int, confidence: float | None, seed: int = 0
) -> tuple[float, float, float]:
    """Choose a threshold for 95% precision on some of the IMDB reviews, and try it on the rest.

    Gives the share of splits with no threshold; and, of the others, the share in which the
    precision held, and the mean recall.
    """
    truth = np.load(folder / "imdb_labels.npy") == 1
    score = np.load(folder / "imdb_probs.npy")[:, 1]
    random, held, recalls = np.random.default_rng(seed), [], []
    for _ in range(splits):
        seen, rest = np.split(random.permutation(truth.size), [rows])
        threshold = sy.choose_threshold(
            y_true=truth[seen],
            y_score=score[seen],
            maximize="recall",
            require="precision >= 0.95",
            metrics="recall",
            confidence=confidence,
            plots=False,
            threads=1,
        ).threshold
        if threshold is not None:
            flagged = truth[rest][score[rest] >= threshold]
            held.append(flagged.mean() >= 0.95)
            recalls.append(flagged.sum() / truth[rest].sum())
    return 1 - len(held) / splits, _mean(held), _mean(recalls)


def _print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n| {' | '.join(header)} |\n|{' --- |' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def _rows(
    cases: Iterable[Case], columns: Sequence[tuple[str, int]], replications: int, seed: int
) -> Iterator[list[object]]:
    for case in cases:
        found = [simulate(case, *column, replications, seed) for column in columns]
        for metric in case.metrics:
            title = ", ".join(filter(None, [f"`{metric}`", case.remark]))
            yield [title, *(rates[metric] for rates in found)]


def _threshold_rows(splits: int, seed: int) -> Iterator[list[object]]:
    for rows, confidence in ((ROWS, None), (ROWS, 0.95), (500, 0.95)):
        shares = held_out(IMDB, rows, splits, confidence, seed)
        yield [f"{rows:,}", confidence or "none", *(f"{share:.1%}" for share in shares)]


def main() -> None:
    known = ("main", "sizes", "others", "threshold")
    parser = argparse.ArgumentParser(description=__doc__, prog="python -m benchmarks.coverage")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"Of {', '.join(known)}.")
    parser.add_argument("--replications", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    asked = parser.parse_args()
    parts, count, seed = asked.parts or known, asked.replications, asked.seed
    if set(parts) - set(known):
        parser.error(f"The parts are {', '.join(known)}.")

    print("A cell is the % of 95% intervals that cover / the % of true nulls rejected at 5%.")
    if "main" in parts:
        columns = [(design, ROWS) for design in DESIGNS]
        _print_table([f"{ROWS:,} rows", *DESIGNS], _rows(MAIN, columns, count, seed))
    for design in DESIGNS if "sizes" in parts else ():
        columns = [(design, size) for size in SIZES]
        header = [design, *(f"{size} rows" for size in SIZES)]
        _print_table(header, _rows(MAIN, columns, count, seed))
    if "others" in parts:
        declare_custom_totals()
        columns = [("plain", 200), ("plain", ROWS), ("clustered", ROWS)]
        header = ["metric", *(f"{size:,} rows, {design}" for design, size in columns)]
        _print_table(header, _rows(OTHERS, columns, max(count // 4, 1), seed))
    if "threshold" in parts and IMDB.is_dir():
        header = ["rows", "confidence", "no threshold", "precision held", "mean recall"]
        _print_table(header, _threshold_rows(max(count // 2, 1), seed))
    elif "threshold" in parts:
        print(f"\nThe threshold part was skipped: {IMDB} is absent.")


if __name__ == "__main__":
    main()
