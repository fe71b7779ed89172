"""What holds for every functional."""

import copy
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import riskts as rt

MOMENTS = {"Variance", "Semivariance", "MeanVariance", "Sharpe", "Sortino"}
NOT_TRANSLATING = {"ProbabilityAtLeast", "CPT", "Constrained", *MOMENTS} - {"MeanVariance"}
NOT_SCALING = {"ProbabilityAtLeast", "CPT", "Entropic", "Entropic seeking", "Shortfall", "OCE"}
NOT_SCALING |= {"Constrained"}

atoms = st.lists(
    st.tuples(
        st.integers(-400, 400).map(lambda x: x / 16) | st.sampled_from([0.0, 1.0]),
        st.integers(1, 100) | st.floats(1e-6, 1),
        st.integers(0, 40).map(lambda x: x / 8),
    ),
    min_size=1,
    max_size=12,
).map(lambda rows: np.array(rows, float).T)


def close(value):
    return pytest.approx(value, rel=1e-11, abs=1e-11)


def test_every_public_functional_is_under_test(functionals):
    tested = {type(risk).__name__ for risk in functionals.values()}
    assert set(rt.risks.__all__) - tested == {"Risk", "functional"}


@settings(max_examples=25)
@given(atoms=atoms, shift=st.integers(-50, 50), factor=st.floats(0.01, 100))
def test_laws(name, risk, atoms, shift, factor):
    values, weights, rises = atoms
    rho = risk(values, weights)

    assert risk(values[::-1], weights[::-1]) == close(rho)
    assert risk(np.tile(values, 2), np.r_[0.3 * weights, 0.7 * weights]) == close(rho)
    assert risk(np.r_[values, -1e300, 0.1, 1e300], np.r_[weights, 0, 0, 0]) == close(rho)
    assert risk(values, [weights, factor * weights]) == close([rho, rho])
    assert risk(rt.Discrete(values, weights)) == close(rho)
    if name not in NOT_TRANSLATING:
        assert risk(values + shift, weights) == close(rho + shift)
    if name not in NOT_SCALING | MOMENTS:
        assert risk(factor * values, weights) == close(factor * rho)
    if risk.monotone:
        assert risk(values + rises, weights) >= rho - 1e-11
    if risk.lipschitz is not None:
        distance = stats.wasserstein_distance(values, values + rises, weights, weights)
        assert abs(risk(values + rises, weights) - rho) <= risk.lipschitz * distance + 1e-11


def test_only_moments_disclaim_monotony(name, risk):
    assert risk.monotone == (name not in MOMENTS)


@pytest.mark.parametrize("constant", [0.7, 0.0, -1e9 / 3])
def test_a_constant_scores_itself(name, risk, constant):
    expected = risk([constant]) if name in NOT_TRANSLATING else constant
    weights = np.random.default_rng(0).dirichlet(np.ones(200), 20)
    assert risk(np.full(200, constant), weights) == pytest.approx(expected, rel=4e-15, abs=0)
    on_normal = risk._of_normals(np.array([constant]), np.zeros(1))
    assert on_normal == pytest.approx(expected, rel=1e-14, abs=0)


def test_many_atoms_do_not_add_up_rounding(name, risk):
    if name != "own":
        values = np.array([0.1, 0.7, 1.3, 2.9, 3.1])
        assert risk(values.repeat(40_000)) == pytest.approx(risk(values), rel=1e-13)


def test_survives_pickling_and_keeps_no_address(name, risk):
    before = pickle.dumps(risk)
    rho = risk([1, 2, 4])
    assert pickle.dumps(risk) == before
    assert "0x" not in repr(risk)
    if not risk._runs_user_code:  # those are compiled anew, which test_custom.py covers
        assert pickle.loads(before) == copy.deepcopy(risk) == eval(repr(risk), vars(rt)) == risk
        assert pickle.loads(before)([1, 2, 4]) == rho


def test_is_immutable(risk):
    with pytest.raises(AttributeError):
        risk.alpha = 0.5


def test_reads_only_its_window(risk):
    start, end = risk._window
    levels = (np.arange(100) + 0.5) / 100
    moved = levels - 5 * (levels < start - 0.01) + 5 * (levels > end + 0.01)
    assert risk(moved) == risk(levels)
