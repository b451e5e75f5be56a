import numpy as np
import pytest

import steelyard as sy
from steelyard.cli import main

AWKWARD = (
    "<script>alert(1)</script>",
    "$x^2$ and $\\bad{",
    "猫和老鼠",
    "[bold]red[/bold]",
    "=1+1",
    "_under",
    "a|b *c* `d` &amp;",
    '"><img src=x>',
)


@pytest.fixture(scope="session")
def awkward():
    """Text that one format or another would take as markup."""
    return AWKWARD


@pytest.fixture(scope="session")
def awkward_result():
    """With such text as its labels, its models, its column and its slices."""
    random = np.random.default_rng(0)
    truth = random.choice(AWKWARD, 400)
    guess = {name: np.where(random.random(400) < 0.7, truth, name) for name in AWKWARD[:2]}
    by = {AWKWARD[2]: random.choice(AWKWARD, 400)}
    return sy.compare(y_true=truth, y_pred=guess, by=by, metrics=["accuracy", "confusion_matrix"])


@pytest.fixture(scope="session")
def scored():
    """Truth, and two models' probabilities."""
    random = np.random.default_rng(1)
    truth = (random.random(300) < 0.3).astype(int)
    noise = random.normal(size=(2, 300))
    old, new = 1 / (1 + np.exp(-(np.outer([1, 2.5], truth - 0.6) + noise)))
    return truth, old, new


@pytest.fixture
def command(capsys, root, monkeypatch):
    """Run a command in the examples' folder, and return its status and what it printed."""
    monkeypatch.chdir(root / "examples" / "data")

    def run(*words):
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, words)))
        printed = capsys.readouterr()
        return stop.value.code, printed.out + printed.err

    return run
