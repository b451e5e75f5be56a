import os
import subprocess
import sys

import numpy as np
import pytest

from steelyard.kernels import compiler

LOOP = """
def total(values):
    found = 0.0
    for value in values:
        found += value
    return found
"""


@pytest.fixture
def total(monkeypatch):
    """A kernel with no source file, so that Numba has nowhere to keep it: a read-only install."""
    monkeypatch.setattr(compiler, "forced", None)
    names = {"__name__": __name__}
    exec(LOOP, names)
    return compiler.kernel(cost=1.0)(names["total"])


def test_a_loop_is_compiled_once_it_has_done_enough_work_even_with_no_cache(total):
    assert total(np.ones(3)) == 3 and total.compiled_for(np.ones(3)) is None
    assert total(np.ones(10**6)) == 10**6 and total.compiled_for(np.ones(3))


def test_one_signature_serves_arrays_of_any_layout(total):
    values = np.arange(10.0**6)
    unaligned = np.frombuffer(b"\0" + values[:9].tobytes(), offset=1)
    for array in (values, values[::2], values[::-1], unaligned, np.frombuffer(values.tobytes())):
        assert total(array) == array.sum()


def started(script, **environment):
    settings = {name: value for name, value in os.environ.items() if name != "STEELYARD_KERNELS"}
    command = [sys.executable, "-c", f"import numpy as np, steelyard as sy, sys\n{script}"]
    return subprocess.Popen(command, env=settings | environment, stdout=subprocess.PIPE, text=True)


def test_a_small_evaluation_never_loads_numba():
    script = (
        "sy.evaluate([0, 1] * 99, y_score=np.linspace(0, 1, 198)); print('numba' in sys.modules)"
    )
    assert started(script).communicate(timeout=300)[0] == "False\n"


def test_two_cold_starts_may_fill_one_cache_at_once(tmp_path):
    script = (
        "from steelyard.kernels.ordering import keys_of, values_of\n"
        "for dtype in {}: print(values_of(keys_of(np.array([0.5], dtype))[0]))"
    )
    cold = {"NUMBA_CACHE_DIR": str(tmp_path), "STEELYARD_KERNELS": "compiled"}
    both = [started(script.format(list(order)), **cold) for order in ("fd", "df")]
    outputs = [each.communicate(timeout=300)[0] for each in both]
    outputs.append(started(script.format(list("fd")), **cold).communicate(timeout=300)[0])
    assert outputs == ["[0.5]\n[0.5]\n"] * 3 and any(tmp_path.rglob("*.nbc"))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_a_forked_child_gets_threads_of_its_own():
    script = (
        "import multiprocessing\n"
        "from steelyard.kernels.threads import parallel_map\n"
        "def work(): return list(parallel_map(abs, [-1, -2, -3], 2))\n"
        "work()\n"
        "with multiprocessing.get_context('fork').Pool(1) as pool:\n"
        "    print(pool.apply_async(work).get(60))"
    )
    assert started(script).communicate(timeout=300)[0] == "[1, 2, 3]\n"
