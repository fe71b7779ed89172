"""One of each functional. They are made once, since each user's function is compiled once."""

import math

import pytest

import riskts as rt


@rt.functional(monotone=True, lipschitz=1.0)
def own_mean(values, weights):
    return (values * weights).sum()


FUNCTIONALS = {
    "Mean": rt.Mean(),
    "CVaR": rt.CVaR(0.2),
    "UpperCVaR": rt.UpperCVaR(0.2),
    "VaR": rt.VaR(0.2),
    "EVaR": rt.EVaR(0.2),
    "Entropic": rt.Entropic(0.7),
    "Entropic seeking": rt.Entropic(-0.3),
    "Expectile": rt.Expectile(0.1),
    "Expectile seeking": rt.Expectile(0.8),
    "Shortfall": rt.Shortfall(lambda x: math.exp(0.7 * x), 1),
    "Shortfall kinked": rt.Shortfall(lambda x: 0.9 * max(x, 0) + 0.1 * min(x, 0), 0),
    "OCE": rt.OCE(lambda x: -math.expm1(-0.7 * x) / 0.7),
    "OCE kinked": rt.OCE(lambda x: min(x, 0) / 0.2),
    "ProbabilityAtLeast": rt.ProbabilityAtLeast(1),
    "Distortion": rt.Distortion(lambda u: u * u),
    "ProportionalHazard": rt.ProportionalHazard(2),
    "ProportionalHazard seeking": rt.ProportionalHazard(0.7),
    "Lookback": rt.Lookback(0.6),
    "Wang": rt.Wang(0.5),
    "ExponentialSpectral": rt.ExponentialSpectral(5),
    "CPT": rt.CPT(),
    "Variance": rt.Variance(),
    "Semivariance": rt.Semivariance(1),
    "MeanVariance": rt.MeanVariance(0.5),
    "Sharpe": rt.Sharpe(),
    "Sortino": rt.Sortino(1),
    "Constrained": rt.Constrained(rt.Mean(), rt.CVaR(0.2), at_least=-3, penalty=2),
    "own": own_mean,
    "combination": 0.25 * rt.Mean() + 0.75 * rt.CVaR(0.2),
}


@pytest.fixture(scope="session")
def functionals():
    return FUNCTIONALS


@pytest.fixture(scope="session", params=FUNCTIONALS)
def name(request):
    return request.param


@pytest.fixture(scope="session")
def risk(name):
    return FUNCTIONALS[name]
