import numpy as np
import pytest
from scipy import stats

from steelyard.intervals.distributions import student_critical


@pytest.mark.parametrize("confidence", [0.01, 0.5, 0.9, 0.95, 0.999, 0.999999])
def test_students_reach_is_scipys_quantile(confidence):
    df = np.array([*range(1, 64), np.inf])
    expected = stats.t.ppf(0.5 + confidence / 2, df)
    assert student_critical(confidence, df) == pytest.approx(expected, rel=1e-7)
