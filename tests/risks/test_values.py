"""Values on atoms: against references, a peer, and plain formulas in 400 digits."""

import math
from decimal import Decimal, localcontext
from itertools import accumulate, pairwise

import numpy as np
import pytest
from scipy import optimize, special

import riskts as rt

VALUES, WEIGHTS = [3.0, -2.0, 0.5, 7.0, 1.0, 0.5], [0.25, 0.05, 0.2, 0.1, 0.3, 0.1]
REFERENCE = {
    "Mean": 1.8,
    "CVaR": -0.125,
    "UpperCVaR": 5.0,
    "VaR": 0.5,
    "EVaR": -1.16807173,
    "Entropic": 0.7429046398,
    "Expectile": 0.5789473684,
    "Shortfall": 0.7429046398,
    "Shortfall kinked": 0.5789473684,
    "OCE": 0.7429046398,
    "OCE kinked": -0.125,
    "ProbabilityAtLeast": 0.65,
    "Distortion": 0.7525,
    "ProportionalHazard": 0.7525,
    "Lookback": 5.113950816,
    "Wang": 0.9374661309,
    "ExponentialSpectral": 0.1094451378,
    "CPT": 1.303230688,
    "Variance": 4.485,
    "Semivariance": 0.525,
    "MeanVariance": -0.4425,
    "Sharpe": 0.8499458964,
    "Sortino": 1.104104895,
}


@pytest.mark.parametrize(("key", "expected"), REFERENCE.items())
def test_reference_values(functionals, key, expected):
    assert functionals[key](VALUES, WEIGHTS) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    ("risk", "values", "expected"),
    [
        (rt.CVaR(0.05), [0] + [1] * 99, 0.8),
        (rt.CVaR(0.3), range(1, 6), 4 / 3),
        (rt.CVaR(0.05), [2, 5, 9], 2),
        (rt.CVaR(1 - 0.9), range(1, 11), 1),
        (rt.CVaR(1), [2, 5, 9], 16 / 3),
        (rt.CVaR(0.7), [*range(7), 1e300, 1e300, 1e300], 3),
        (rt.UpperCVaR(1), [2, 5, 9], 16 / 3),
        (rt.EVaR(1), [2, 5, 9], 16 / 3),
        (rt.VaR(0.07), range(1, 101), 7),
        (rt.VaR(0.3), np.arange(1, 10**6 + 1), 300_000),
        (rt.VaR(1), [2, 5, 9], 9),
        (rt.Entropic(1), [8000, 9000], 8000 + math.log(2)),
        (rt.Entropic(-1), [8000, 9000], 9000 - math.log(2)),
        (rt.Entropic(1e-15), [1, 2, 6], 3),
        (rt.EVaR(0.05), [8000, 9000], 8000),
        (rt.Variance(), 10**9 + np.arange(3), 2 / 3),
        (rt.Variance(), 10**15 + np.array([0, 0, 1]), 2 / 9),
    ],
    ids=lambda x: repr(x) if isinstance(x, rt.Risk) else "",
)
def test_cases_that_go_wrong_elsewhere(risk, values, expected):
    assert risk(values) == pytest.approx(expected, rel=1e-14)


@pytest.mark.parametrize("alpha", [0.01, 0.05, 0.37, 0.9])
def test_cvar_agrees_with_skfolio(alpha):
    from skfolio import measures

    rng = np.random.default_rng(0)
    values, weights = rng.standard_t(3, 257), rng.dirichlet(np.ones(257))
    assert rt.CVaR(alpha)(values) == pytest.approx(-measures.cvar(values, 1 - alpha), rel=1e-12)
    assert rt.CVaR(alpha)(values, weights) == pytest.approx(
        -measures.cvar(values, 1 - alpha, sample_weight=weights), rel=1e-12
    )


def distorted(g):
    def rho(values, weights):
        tails = list(accumulate(reversed(weights[1:])))[::-1]
        gaps = (high - low for low, high in pairwise(values))
        return values[0] + sum(gap * g(tail) for gap, tail in zip(gaps, tails, strict=True))

    return rho


def entropic(theta):
    def rho(values, weights):
        anchor = values[0] if theta > 0 else values[-1]
        exponents = (max(theta * (anchor - x), Decimal(-2000)) for x in values)
        return (
            anchor - sum(w * t.exp() for t, w in zip(exponents, weights, strict=True)).ln() / theta
        )

    return rho


def expectile(tau):
    def rho(values, weights):
        means = []
        for split in range(len(values)):
            scaled = [w * (1 - tau if i < split else tau) for i, w in enumerate(weights)]
            means.append(sum(w * x for x, w in zip(values, scaled, strict=True)) / sum(scaled))
        return min(means) if tau < 0.5 else max(means)

    return rho


def prospect(values, weights):
    def weighting(gamma):
        return lambda p: p**gamma / (p**gamma + (1 - p) ** gamma) ** (1 / gamma)

    gains = [max(x, 0) ** Decimal("0.88") for x in values]
    losses = [max(-x, 0) ** Decimal("0.88") for x in values[::-1]]
    lost = distorted(weighting(Decimal("0.69")))(losses, weights[::-1])
    return distorted(weighting(Decimal("0.61")))(gains, weights) - Decimal("2.25") * lost


FIFTH = Decimal("0.2")
PLAIN = {
    "Mean": distorted(lambda u: u),
    "CVaR": distorted(lambda u: max(u - 1 + FIFTH, 0) / FIFTH),
    "OCE kinked": distorted(lambda u: max(u - 1 + FIFTH, 0) / FIFTH),
    "UpperCVaR": distorted(lambda u: min(u / FIFTH, 1)),
    "Entropic": entropic(Decimal("0.7")),
    "Entropic seeking": entropic(Decimal("-0.3")),
    "Shortfall": entropic(Decimal("0.7")),
    "OCE": entropic(Decimal("0.7")),
    "Expectile": expectile(Decimal("0.1")),
    "Expectile seeking": expectile(Decimal("0.8")),
    "Shortfall kinked": expectile(Decimal("0.1")),
    "ProportionalHazard": distorted(lambda u: u * u),
    "ProportionalHazard seeking": distorted(lambda u: u ** Decimal("0.7")),
    "Lookback": distorted(lambda u: u ** Decimal("0.6") * (1 - Decimal("0.6") * u.ln())),
    "ExponentialSpectral": distorted(lambda u: ((5 * u).exp() - 1) / (Decimal(5).exp() - 1)),
    "CPT": prospect,
}
HARD_ATOMS = {
    "ordinary": ([-1.5, 0.2, 0.3, 2, 7], [0.1, 0.3, 0.05, 0.35, 0.2]),
    "disaster": ([-1e300, 1, 2], [1e-20, 0.3, 0.7]),
    "negligible disaster": ([-1e100, 1, 2], [1e-200, 0.3, 0.7]),
    "far bound": ([0.1, 0.4, 0.5, 1e9], [0.3, 0.3, 0.4, 1e-12]),
    "heavy far bound": ([0.1, 0.4, 1e9], [0.15, 0.15, 0.7]),
    "heavy farthest bound": ([0.1, 0.4, 1e300], [0.15, 0.15, 0.7]),
    "offset": ([1e9, 1e9 + 0.25, 1e9 + 1], [0.1, 0.5, 0.4]),
    "small": ([1e-9, 2e-9, 7e-9], [0.1, 0.5, 0.4]),
}


@pytest.mark.parametrize("key", PLAIN)
def test_outliers_and_offsets_cost_no_digits(functionals, key):
    for case, (values, weights) in HARD_ATOMS.items():
        with localcontext(prec=340 if "disaster" in case or "farthest" in case else 50):
            exact = [Decimal(w) / sum(map(Decimal, weights)) for w in weights]
            expected = float(PLAIN[key](list(map(Decimal, values)), exact))
        # This loss is exp(0.7x), which itself has no digits below 1e-16.
        floor = 1e-15 if key == "Shortfall" else 0
        rho = functionals[key](values, weights)
        assert rho == pytest.approx(expected, rel=1e-13, abs=floor), case


def test_a_steep_spectrum_is_blind_to_a_heavy_far_bound():
    share = math.exp(-30) * math.expm1(-70) / math.expm1(-100)
    rho = rt.ExponentialSpectral(100)([1, 1e9], [0.3, 0.7])
    assert rho == pytest.approx(1 + (1e9 - 1) * share, rel=1e-13)


def test_tiny_lower_tails_count(functionals):
    atoms = [-1e300, 0], [1e-20, 1]
    share = special.ndtr(special.ndtri(1e-20) + 0.5)
    assert functionals["Wang"](*atoms) == pytest.approx(-1e300 * share, rel=1e-12)
    assert functionals["Distortion"](*atoms) == pytest.approx(-2e280, rel=1e-7)


@pytest.mark.parametrize("alpha", [1e-3, 0.1, 0.5, 0.999])
def test_evar_is_the_supremum(alpha):
    rng = np.random.default_rng(1)
    cases = [(rng.normal(size=n), rng.dirichlet(np.full(n, 0.5))) for n in (2, 3, 5, 30) * 3]
    cases += [([0, 1], [alpha * (1 - 1e-6), 1 - alpha]), ([0, 1, 1e9], [1e-4, 0.5, 0.5])]
    for values, weights in cases:
        values, weights = np.array(values), np.array(weights) / sum(weights)

        def loss(log_theta, values=values, weights=weights):
            theta = math.exp(log_theta)
            return (special.logsumexp(-theta * values, b=weights) - math.log(alpha)) / theta

        best = optimize.minimize_scalar(loss, bounds=(-30, 30), options={"xatol": 1e-7})
        assert rt.EVaR(alpha)(values, weights) == pytest.approx(-best.fun, rel=1e-10, abs=1e-10)


def test_solvers_match_closed_forms_on_random_draws(functionals):
    rng = np.random.default_rng(2)
    pairs = {"Shortfall": "Entropic", "OCE": "Entropic"}
    pairs |= {"Shortfall kinked": "Expectile", "OCE kinked": "CVaR"}
    for size in (2, 3, 11, 100):
        scales = 10 ** rng.uniform(-1, 3, (500, 1))
        values = scales * rng.standard_t(2, (500, size)).round(1)
        weights = rng.dirichlet(np.full(size, 0.3), 500)
        for solved, closed in pairs.items():
            expected = functionals[closed](values, weights)
            error = np.abs(functionals[solved](values, weights) - expected)
            assert (error <= 2e-13 * (np.abs(expected) + scales[:, 0])).all(), solved


def test_shortfall_takes_the_end_of_a_flat_stretch():
    chance_of_falling_short = rt.Shortfall(lambda x: 1.0 if x > 0 else 0.0, 0.5)
    assert chance_of_falling_short([1, 2, 5, 9]) == pytest.approx(5, rel=1e-14)
