"""The circumstances that a process can find itself in."""

import json
import os
import shutil
import signal
import subprocess
import sys
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import f1_score, roc_auc_score

import steelyard as sy

posix = pytest.mark.skipif(os.name != "posix", reason="it needs forks, signals and pipes")
CANCER = ["examples/data/cancer.csv", "--true", "diagnosis", "--score", "logistic"]
CANCER += ["--pos-label", "malignant"]
ACCURACY = """
    import numpy as np, steelyard as sy, sys
    truth = (np.arange(2_000_000) % 2).astype(sys.argv[1])
    predicted = truth.copy()
    predicted[:500_000] = 1
    print(sy.evaluate(truth, predicted, metrics="accuracy", confidence=None)["accuracy"])
    assert "numba" in sys.modules
"""


def python(code, *arguments, **environment):
    return subprocess.Popen(
        [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)],
        env={**os.environ, **{name: str(value) for name, value in environment.items()}},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def printed(process):
    try:
        output, errors = process.communicate(timeout=120)
    finally:
        process.kill()
    assert process.returncode == 0, errors
    return output.strip()


def heavy_modules(code, *arguments):
    listing = "\nimport json, sys; print(json.dumps(list(sys.modules)))"
    modules = json.loads(printed(python(code + listing, *arguments)).splitlines()[-1])
    return set(modules) & {"numba", "polars", "scipy", "matplotlib", "pandas", "sklearn", "torch"}


def test_importing_loads_nothing_heavy():
    code = "import steelyard, steelyard.compat.sklearn, steelyard.compat.tf"
    assert heavy_modules(code) == set()


def test_a_small_file_needs_no_compiler_and_no_plots(root):
    code = "import sys, steelyard.cli\ntry: steelyard.cli.main(sys.argv[1:])\nexcept SystemExit: 0"
    loaded = heavy_modules(code, "evaluate", root / CANCER[0], *CANCER[1:])
    assert loaded - {"scipy"} == {"polars"}


def test_it_compiles_with_nowhere_to_write_a_cache(tmp_path):
    # A file where each folder would go stops root too, whom permissions do not.
    package = tmp_path / "steelyard"
    shutil.copytree(Path(sy.__file__).parent, package, ignore=lambda *_: ["__pycache__"])
    (package / "kernels/__pycache__").touch()
    nowhere = tmp_path / "home"
    nowhere.touch()
    code = ACCURACY + f"    assert sy.__file__.startswith({str(package)!r})"
    homeless = {"HOME": nowhere, "XDG_CACHE_HOME": nowhere, "NUMBA_CACHE_DIR": ""}
    assert printed(python(code, "int64", PYTHONPATH=tmp_path, **homeless)) == "0.875"
    assert not list(tmp_path.rglob("*.nbi"))


def test_cold_starts_at_once_leave_a_sound_cache(tmp_path):
    for _ in ("cold", "warm"):
        types = ("int64", "int32", "int64")
        started = [python(ACCURACY, dtype, NUMBA_CACHE_DIR=tmp_path) for dtype in types]
        assert [printed(process) for process in started] == ["0.875"] * 3
    assert list(tmp_path.rglob("*.nbi"))


@posix
def test_a_forked_child_carries_on_a_stream():
    code = """
        import multiprocessing, numpy as np, steelyard as sy
        truth = np.arange(1_200_000) % 2
        evaluator = sy.Evaluator(["accuracy", "roc_auc"], threads=2, memory_limit="20MB")
        evaluator.update(truth, y_score=truth)

        def carry_on(_):
            evaluator.update(truth, y_score=1 - truth)
            return dict(evaluator.compute())

        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(pool.apply_async(carry_on, [0]).get(60), dict(evaluator.compute()))
    """
    assert printed(python(code)) == (
        "{'accuracy': 0.5, 'roc_auc': 0.5} {'accuracy': 1.0, 'roc_auc': 1.0}"
    )


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere multiprocessing does not fork")
def test_a_forked_child_reads_files_after_its_parent_has(tmp_path):
    (tmp_path / "rows.csv").write_text("y,p\n1,1.5\n2,4\n")
    code = """
        import multiprocessing, sys, steelyard as sy

        @sy.metric(tally=sy.Sum, best="lowest", tasks="regression")
        def excess(rows):
            return rows.y_pred - rows.y_true

        def read(column):
            try:
                return sy.evaluate(sys.argv[1], "y", column, metrics=excess)["excess"]
            except sy.InputError as error:
                return "absent" in str(error)

        print(read("p"))
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(pool.map_async(read, ["p", "absent"]).get(100))
    """
    assert printed(python(code, tmp_path / "rows.csv")) == "2.5\n[2.5, True]"


def batches(count, rows):
    random = np.random.default_rng(0)
    truth = random.integers(2, size=(count, rows))
    return truth, np.clip(random.normal(0.4 + 0.2 * truth, 0.2), 0, 1).round(3)


@pytest.mark.parametrize("rows", [50, 6000])
def test_threads_may_share_an_evaluator_and_read_it_meanwhile(rows):
    truth, score = batches(60, rows)
    evaluator = sy.Evaluator(["f1", "roc_auc"])

    def add(index):
        evaluator.update(truth[index], y_score=score[index])
        return evaluator.compute()["roc_auc"]

    with ThreadPoolExecutor(4) as pool:
        assert min(pool.map(add, range(60))) > 0.5
    assert dict(evaluator.compute()) == pytest.approx(
        {
            "f1": f1_score(truth.ravel(), score.ravel() >= 0.5),
            "roc_auc": roc_auc_score(truth.ravel(), score.ravel()),
        },
        rel=1e-12,
    )


def test_evaluators_on_several_threads_share_one_pool():
    truth, score = batches(4, 600_000)

    def alone(index):
        evaluator = sy.Evaluator("f1", threads=2)
        evaluator.update(truth[index], y_score=score[index])
        return evaluator.compute()["f1"]

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(alone, range(4)))
    assert found == pytest.approx([f1_score(truth[at], score[at] >= 0.5) for at in range(4)])


def test_an_interrupted_update_changes_nothing():
    @sy.metric(tally=sy.Mean, best="lowest", tasks="regression")
    def interrupted_error(rows):
        if rows.y_true.max() > 1:
            raise KeyboardInterrupt
        return abs(rows.y_true - rows.y_pred)

    evaluator = sy.Evaluator(["mae", interrupted_error], threads=2)
    evaluator.update([0.0, 1.0], [0.5, 0.5])
    with pytest.raises(KeyboardInterrupt):
        evaluator.update(np.linspace(0, 1.1, 600_000), np.zeros(600_000))
    assert dict(evaluator.compute()) == {"mae": 0.5, "interrupted_error": 0.5}


@posix
def test_ctrl_c_ends_a_command_without_a_traceback(tmp_path):
    os.mkfifo(tmp_path / "rows")
    arguments = ["evaluate", tmp_path / "rows", "--true", "y", "--pred", "p"]
    code = """
        import signal, steelyard.cli
        signal.signal(signal.SIGINT, signal.default_int_handler)
        steelyard.cli.main()
    """
    process = python(code, *arguments, TMPDIR=tmp_path)
    # Opening waits for the command to open its end.
    with open(tmp_path / "rows", "w") as rows:
        print("y,p\n1,1", file=rows, flush=True)
        time.sleep(0.5)  # Until it waits for more.
        process.send_signal(signal.SIGINT)
        output, errors = process.communicate(timeout=60)
    assert (process.returncode, output, errors.strip()) == (130, "", "")
    assert [path.name for path in tmp_path.iterdir()] == ["rows"]


@posix
@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["metrics"], 0),
        (["evaluate", *CANCER, "--format", "json"], 0),
        (["gate", *CANCER, "--require", "f1 >= 0.5"], 0),
        (["gate", *CANCER, "--require", "f1 >= 0.999"], 1),
    ],
)
def test_a_closed_pipe_is_quiet_and_leaves_the_status_as_it_was(root, arguments, status):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "steelyard", *arguments]
    done = subprocess.run(command, cwd=root, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert (done.returncode, done.stderr) == (status, "")
