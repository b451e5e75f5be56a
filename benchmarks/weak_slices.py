"""How often `diagnose` and the gaps name noise, and how often a planted slice is found."""

from __future__ import annotations

import numpy as np

import steelyard as sy

DESIGNS = (
    "errors",
    "correlated columns",
    "skewed losses",
    "units",
    "weights",
    "two models",
    "roc_auc",
)


def _features(
    random: np.random.Generator, rows: int, columns: int, shared: float
) -> dict[str, np.ndarray]:
    """Half are numbers, and half are categories of five values."""
    latent = shared * random.normal(size=rows) + random.normal(size=(columns, rows))
    return {
        f"x{at}": each if at % 2 else np.argsort(np.argsort(each)) * 5 // rows
        for at, each in enumerate(latent)
    }


def _diagnosis(design: str, seed: int, rows: int, columns: int, planted: bool) -> sy.Result:
    random = np.random.default_rng(seed)
    features = _features(random, rows, columns, 2.0 * (design == "correlated columns"))
    # Of 10,000 rows, these are about 360.
    features["shop"] = random.choice(6, rows, p=[0.18, *[0.164] * 5])
    rate = 0.1 + 0.12 * planted * ((features["shop"] == 0) & (features["x0"] == 2))
    truth, extra = random.integers(0, 2, rows), {}
    if design == "skewed losses":
        error = random.lognormal(0, 1.5, rows)
        return sy.diagnose(y_true=error, y_pred=0 * error, features=features)
    if design == "roc_auc":
        score = truth + random.normal(size=rows)
        return sy.diagnose(y_true=truth, y_score=score, features=features, metrics="roc_auc")
    if design == "units":
        extra["unit"] = unit = np.arange(rows) // 20
        features = {name: each[unit] for name, each in features.items()}
        rate = random.beta(1, 9, rows)[unit]
    if design == "weights":
        extra["sample_weight"] = random.lognormal(size=rows)
    guesses = {model: truth ^ (random.random(rows) < rate) for model in ("old", "new")}
    given = guesses if design == "two models" else guesses["new"]
    return sy.diagnose(y_true=truth, y_pred=given, features=features, **extra)


def named(design: str, runs: int, rows: int = 10_000, columns: int = 19) -> float:
    """The share of runs on pure noise in which some slice is named."""
    found = (_diagnosis(design, seed, rows, columns, False).weak_slices for seed in range(runs))
    return sum(map(bool, found)) / runs


def power(runs: int) -> float:
    """The share of runs that name the planted slice by both its columns, or by one."""
    found = (_diagnosis("errors", seed, 10_000, 19, True).weak_slices for seed in range(runs))
    planted = {("shop", 0), ("x0", 2)}
    return sum(any(set(each.slice.items()) <= planted for each in own) for own in found) / runs


def identical_groups(metric: str, groups: int, runs: int) -> tuple[float, float]:
    """How often a gate that allows no gap at all fails, and how often a weakest slice is named."""
    failed = named = 0
    for seed in range(runs):
        random = np.random.default_rng(seed)
        sizes = np.linspace(60, 600, groups).astype(int)
        truth = random.integers(0, 2, sizes.sum())
        score = 1 / (1 + np.exp(-2 * (truth - 0.5) - random.normal(size=truth.size)))
        data = {"y_true": truth, "y_score": score, "by": np.repeat(np.arange(groups), sizes)}
        failed += sy.gate(**data, require=f"gap({metric}) <= 0").outcome == "failed"
        named += "weakest" in sy.evaluate(**data, metrics=metric).conclusion
    return failed / runs, named / runs


if __name__ == "__main__":
    for each in DESIGNS:
        print(f"Named on noise, {each}: {named(each, 200):.1%}", flush=True)
    print(f"Planted slice found: {power(200):.1%}", flush=True)
    for each in ("selection_rate", "recall", "f1", "roc_auc", "log_loss"):
        for count in (2, 10):
            rates = identical_groups(each, count, 400)
            print(f"{count} identical groups, {each}: failed {rates[0]:.1%}, named {rates[1]:.1%}")
