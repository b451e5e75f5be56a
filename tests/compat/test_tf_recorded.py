import json
import runpy

import pytest

from steelyard.compat import tf
from steelyard.kernels import compiler


@pytest.mark.parametrize("kernels", ["interpreted", "compiled"])
def test_every_stream_recorded_from_tensorflow_replays(shared, monkeypatch, capsys, kernels):
    monkeypatch.setattr(compiler, "forced", kernels)
    checker = runpy.run_path(str(shared / "tools" / "check_tf.py"))
    status = checker["main"](shared / "reference" / "tf_golden.json")
    assert status == 0, capsys.readouterr().out


def test_the_functions_are_exactly_those_recorded_from_tensorflow(shared):
    cases = json.loads((shared / "reference" / "tf_golden.json").read_text())
    assert set(tf.__all__) - {"Metric"} == {case["function"] for case in cases}
