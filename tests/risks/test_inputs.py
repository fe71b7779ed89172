"""The forms that arguments take, and the errors for bad ones."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import riskts as rt
from riskts.risks import check_risk

SAMPLE = np.array([3.0, 0.0, 1.0, 2.0])
READ_ONLY = np.broadcast_to(SAMPLE, 4)


@pytest.mark.parametrize(
    "values",
    [
        [3, 0, 1, 2],
        (3, 0, 1, 2),
        SAMPLE.astype(np.uint8),
        SAMPLE.astype(np.float32),
        SAMPLE.astype(">f8"),
        READ_ONLY,
        SAMPLE.repeat(2)[::2],
        pd.Series(SAMPLE, index=[9, 8, 7, 6]),
        pd.Series(SAMPLE, dtype="Int64"),
        pd.DataFrame({"reward": SAMPLE}),
    ],
)
def test_any_sequence_is_a_sample(values):
    before = np.array(values)
    rho = rt.CVaR(0.5)(values)
    assert type(rho) is float
    assert rho == 0.5
    assert rt.Mean()(SAMPLE, weights=values) == pytest.approx(14 / 6)
    np.testing.assert_array_equal(values, before)


def test_booleans_are_zeros_and_ones():
    assert rt.Mean()([True, False, True, True]) == 0.75


def test_a_column_without_weights_is_read_as_many_samples_with_a_warning():
    column = np.array([[1], [2], [3], [4]])
    with pytest.warns(UserWarning, match=r"column was read as 4 samples.*ravel") as caught:
        assert rt.CVaR(0.5)(column).tolist() == [1, 2, 3, 4]
    assert caught[0].filename == __file__
    assert rt.CVaR(0.5)(column, [1]).tolist() == [1, 2, 3, 4]
    assert rt.CVaR(0.5)([[3]]).tolist() == [3]


def test_leading_axes_broadcast():
    assert rt.CVaR(0.05)([0, 1], [[0.02, 0.98], [0.1, 0.9]]) == pytest.approx([0.6, 0])
    rng, risk = np.random.default_rng(0), rt.CVaR(0.3)
    values, weights = rng.normal(size=(2, 1, 5)), np.asfortranarray(rng.random((3, 5)))
    expected = [[risk(row[0], each) for each in weights] for row in values]
    np.testing.assert_allclose(risk(values, weights), expected, rtol=1e-14)
    assert risk(values).shape == (2, 1)
    assert risk(SAMPLE, np.ones((0, 4))).shape == (0,)


@pytest.mark.parametrize("size", [5e-324, 1.7e308])
def test_weights_of_any_size(size):
    assert rt.Mean()([1, 3], [size, size]) == 2


@pytest.mark.parametrize(
    ("values", "weights", "error", "message"),
    [
        ([1, math.nan], None, ValueError, r"nan at values\[1\]"),
        ([[1, 2], [math.inf, 3]], None, ValueError, r"inf at values\[1, 0\]"),
        ([], None, ValueError, "values must hold at least one"),
        ([1, 2], [1, -1], ValueError, r"-1.0 at weights\[1\]"),
        ([1, 2], [0, 0], ValueError, "not all zero"),
        ([1, 2], [[1, 0], [0, 0]], ValueError, r"not all zero.* at weights\[1\]"),
        ([1, 2], [1], ValueError, "each of the 2 values"),
        (np.ones((2, 2)), np.ones((3, 2)), ValueError, "must broadcast"),
        (pd.DataFrame({"a": [1], "b": [2]}), None, ValueError, r"\['a', 'b'\]; pick one"),
        (pd.DataFrame({"cdf": [1], "b": [2]}), None, ValueError, "pick one"),
        (["1", "2"], None, TypeError, "must be numbers"),
        (3.0, None, TypeError, "sequence of numbers"),
        (stats.norm(), [1], TypeError, "distribution"),
    ],
)
def test_bad_atoms(values, weights, error, message):
    with pytest.raises(error, match=message):
        rt.Mean()(values, weights)


@pytest.mark.parametrize("kind", [rt.CVaR, rt.UpperCVaR, rt.VaR, rt.EVaR])
@pytest.mark.parametrize("alpha", [95, 0, math.nan])
def test_alpha_is_explained(kind, alpha):
    with pytest.raises(ValueError, match=r"alpha must be the mass of the tail, in \(0, 1\]"):
        kind(alpha)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: rt.Entropic(0), "theta must be finite and not 0"),
        (lambda: rt.Expectile(1), "tau must be in"),
        (lambda: rt.ProportionalHazard(0), "p must be positive"),
        (lambda: rt.Lookback(-1), "q must be positive"),
        (lambda: rt.ExponentialSpectral(0), "k must be positive"),
        (lambda: rt.Wang(math.inf), "shift must be finite"),
        (lambda: rt.CPT(curvature=0), "curvature must be positive"),
        (lambda: rt.Sharpe(eps=-1), "eps must be at least 0"),
        (lambda: rt.Distortion(lambda u: 1 - u), "g must be increasing"),
        (lambda: rt.Distortion(lambda u: u / 2), r"g\(1\) = 0.5"),
        (lambda: rt.Shortfall(lambda x: x * x, 1), "loss must be increasing"),
        (lambda: rt.Shortfall(math.exp, -1), "which loss stays above"),
        (lambda: rt.Shortfall(math.tanh, 1), "which loss stays at or below"),
        (lambda: rt.OCE(lambda x: 2 * x), r"utility\(x\) ≤ x"),
        (lambda: rt.OCE(lambda x: x - 1), r"utility\(0\) = -1"),
        (lambda: rt.OCE(lambda x: min(x, 0.1) + max(x - 2, 0)), "must be concave"),
    ],
)
def test_bad_settings(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_bad_types():
    with pytest.raises(TypeError, match="alpha must be a number"):
        rt.CVaR("0.1")
    with pytest.raises(TypeError, match="g must be a function"):
        rt.Distortion(2)
    with pytest.raises(TypeError, match="the class Mean; call it"):
        check_risk(rt.Mean)
    with pytest.raises(TypeError, match=r"@riskts\.functional"):
        check_risk(np.mean)


def test_cpt_is_monotone_only_where_its_weighting_rises():
    assert rt.CPT(gain_weighting=0.28).monotone
    assert not rt.CPT(loss_weighting=0.2).monotone
