"""Frequentist rivals of Thompson sampling, built on the public `riskts.IndexPolicy`."""

from baselines.bonus import UUCB, BernsteinCVaRUCB, BrownUCB, RhoLCB
from baselines.greedy import EpsilonGreedy, ExploreThenCommit, SuccessiveRejects
from baselines.mean import KLUCB, UCB
from baselines.optimistic import DKWUCB, CVaRUCB
from baselines.subsampling import SubSampling

__all__ = [
    "DKWUCB",
    "KLUCB",
    "UCB",
    "UUCB",
    "BernsteinCVaRUCB",
    "BrownUCB",
    "CVaRUCB",
    "EpsilonGreedy",
    "ExploreThenCommit",
    "RhoLCB",
    "SubSampling",
    "SuccessiveRejects",
]
