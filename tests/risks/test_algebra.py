import math

import numpy as np
import pytest
from scipy import stats

import riskts as rt

SAMPLE = [1, 2, 3, 6]
MEAN, CVAR, VARIANCE = rt.Mean(), rt.CVaR(0.25), rt.Variance()


@pytest.mark.parametrize(
    ("risk", "text", "value", "monotone", "lipschitz"),
    [
        (MEAN + CVAR, "Mean() + CVaR(alpha=0.25)", 4, True, 5),
        (MEAN - 2 * CVAR, "Mean() - 2.0*CVaR(alpha=0.25)", 1, False, 9),
        (-VARIANCE, "-Variance()", -3.5, False, None),
        ((MEAN + CVAR) / 2, "0.5*Mean() + 0.5*CVaR(alpha=0.25)", 2, True, 2.5),
        (
            np.float64(2) * MEAN + CVAR * np.int8(3),
            "2.0*Mean() + 3.0*CVaR(alpha=0.25)",
            9,
            True,
            14,
        ),
        (sum([MEAN, rt.VaR(0.5)]), "Mean() + VaR(alpha=0.5)", 5, True, None),
        (-(CVAR - MEAN), "-CVaR(alpha=0.25) + Mean()", 2, False, 5),
        (CVAR + 0 * VARIANCE, "CVaR(alpha=0.25)", 1, True, 4),
        (0 * MEAN, "0.0*Mean()", 0, True, 0),
    ],
)
def test_combinations(risk, text, value, monotone, lipschitz):
    assert (repr(risk), risk(SAMPLE), risk.monotone) == (text, value, monotone)
    assert risk.lipschitz == lipschitz
    assert eval(text, vars(rt)) == risk


def test_every_functional_combines(risk):
    combined = 2 * risk - MEAN
    assert combined(SAMPLE) == pytest.approx(2 * risk(SAMPLE) - 3)
    normal = np.array([1.0]), np.array([2.0])
    assert combined._of_normals(*normal) == pytest.approx(2 * risk._of_normals(*normal) - 1)


def test_true_value_is_the_sum_of_the_parts():
    assert (MEAN - 0.5 * VARIANCE)(stats.gamma(3)) == pytest.approx(1.5, rel=1e-7)


def test_what_the_engine_reads():
    risk = rt.VaR(0.1) + 2 * rt.VaR(0.4)
    assert (risk._window, risk._tail_level, risk._tail_mean) == ((0.1, 0.4), 0.1, None)
    assert risk._parts() == [(1, rt.VaR(0.1)), (2, rt.VaR(0.4))]
    assert (MEAN + VARIANCE)._tail_level is None
    assert risk._compile() is risk._compile()


@pytest.mark.parametrize("make", [lambda: MEAN + 1, lambda: MEAN * CVAR, lambda: "2" * MEAN])
def test_only_sums_and_multiples(make):
    with pytest.raises(TypeError):
        make()


def test_coefficients_are_finite():
    with pytest.raises(ValueError, match="coefficient must be finite"):
        math.nan * MEAN
    with pytest.raises(ValueError, match="not 0"):
        MEAN / 0
