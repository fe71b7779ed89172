"""The bandits and policies that are timed."""

import numpy as np
from scipy import stats

import riskts as rt
from baselines import CVaRUCB

ALPHA = 0.1
CVAR = rt.CVaR(ALPHA)
SUPPORT = np.linspace(0, 1, 11)

COIN_CHANCES = np.linspace(0.05, 0.95, 10)
ATOM_WEIGHTS = np.random.default_rng(0).dirichlet(np.ones(len(SUPPORT)), 5)
BETA_SHAPES = [(2, 5), (3, 4), (4, 4), (5, 3), (9, 4)]

COINS = rt.Bandit([stats.bernoulli(chance) for chance in COIN_CHANCES])
MULTINOMIALS = rt.Bandit([rt.Discrete(SUPPORT, weights) for weights in ATOM_WEIGHTS])
BETAS = rt.Bandit([stats.beta(*shape) for shape in BETA_SHAPES])
TIED_BETAS = rt.Bandit([stats.beta(*shape) for shape in [*BETA_SHAPES[:3], *BETA_SHAPES[-1:] * 2]])

BETA = rt.ThompsonSampling(rt.Mean(), rt.BetaModel())
DIRICHLET = rt.ThompsonSampling(CVAR, rt.DirichletModel(SUPPORT, prior=1))
GAUSSIAN = rt.ThompsonSampling(CVAR, rt.GaussianModel())
NONPARAMETRIC = rt.ThompsonSampling(CVAR, rt.NonparametricModel(1))
NOT_MONOTONE = rt.ThompsonSampling(rt.MeanVariance(1), rt.NonparametricModel(1))
QUANTILE = rt.ThompsonSampling(rt.VaR(ALPHA), rt.NonparametricModel(1))
CVAR_UCB = CVaRUCB(ALPHA, (0, 1))

MODELS = {
    "Beta": (COINS, BETA),
    "Dirichlet": (MULTINOMIALS, DIRICHLET),
    "Gaussian": (BETAS, GAUSSIAN),
    "Nonparametric": (BETAS, NONPARAMETRIC),
}


def many_betas(n_arms: int) -> rt.Bandit:
    """Beta arms whose means are spread evenly from 1/3 to 0.7, however many there are."""
    return rt.Bandit([stats.beta(a, 4) for a in np.linspace(2, 9, n_arms)])
