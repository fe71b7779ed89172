"""The beds on which policies' regrets are reported. No constant was chosen on them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from scipy import stats

import riskts as rt
from baselines import ExploreThenCommit, RhoLCB
from experiments import problems
from experiments.study import SEED

THOMPSON = "Thompson"


@dataclass(frozen=True)
class Bed:
    """One bandit played many times, or many played once.

    `has_rivals` is false where ρ of an arm's own rewards, which the rivals need, costs O(n).
    """

    name: str
    bandit: rt.Bandit | list[rt.Bandit]
    risk: rt.Risk
    model: Any
    has_rivals: bool = True

    def policies(self) -> dict[str, Any]:
        return {
            THOMPSON: rt.ThompsonSampling(self.risk, self.model),
            "Gittins": rt.OptimisticGittins(self.risk, self.model),
            "Gittins, anytime": rt.OptimisticGittins(self.risk, self.model, anytime=True),
        }

    def rivals(self, horizon: int, trials: int) -> dict[str, Any]:
        if not self.has_rivals:
            return {}
        risk, scales = self.risk, 1e-4 * 2.0 ** np.arange(-1, 7)
        bonuses = [RhoLCB(risk, sigma=1, lipschitz=1, scale=scale) for scale in scales]
        commits = [ExploreThenCommit(risk, 5 * 2**power) for power in range(7)]
        return {
            "tapered Thompson": rt.OptimisticThompson(risk, self.model, taper=True),
            "tuned UCB": self.best_of(bonuses, horizon, trials),
            "tuned commit": self.best_of(commits, horizon, trials),
        }

    def best_of(self, policies: list[Any], horizon: int, trials: int) -> Any:
        named = {repr(policy): policy for policy in policies}
        result = self.play(rt.simulate, named, horizon, trials, rng=SEED + 1, progress=False)
        return named[rt.compare(result)["regret"].idxmin()]

    def play(
        self,
        simulate: Callable[..., xr.Dataset],
        policies: dict[str, Any],
        horizon: int,
        trials: int,
        **options: Any,
    ) -> xr.Dataset:
        many = isinstance(self.bandit, list)
        bandit = self.bandit[:trials] if isinstance(self.bandit, list) else self.bandit
        options |= {"runs": 1 if many else trials, "checkpoints": [horizon * 9 // 10, horizon]}
        return simulate(bandit, policies, self.risk, horizon=horizon, **options)


def reported_beds(n_problems: int) -> list[Bed]:
    """From two arms to twelve. The close arms of the sign-ups and the grades test the tail."""
    mean, beta, stars = rt.Mean(), rt.BetaModel(), rt.DirichletModel(problems.STARS)
    bounded, unbounded = rt.NonparametricModel(upper=1), rt.NonparametricModel()
    signups = problems.bernoulli([0.25, 0.31, 0.22, 0.17])
    rates = np.random.default_rng(400).beta(2, 5, (n_problems, 12))
    cafes, clinics = (problems.random_ratings(n_problems, seed) for seed in (401, 402))
    diets = problems.normals([70, 72], [5] * 2)
    routes = problems.normals([-30, -28, -33, -27, -31, -35], [3, 5, 2, 7, 4, 3])
    grades = [stats.beta(*shape) for shape in [(8, 4), (15, 10), (4, 3), (6, 6), (3, 1.8)]]
    rains = [stats.gamma(*each) for each in [(5, 0, 2), (3, 0, 3.5), (8, 0, 1)]]
    fills = [stats.beta(*shape) for shape in [(5, 2), (9, 5), (2, 1.3), (4, 4), (12, 9), (3, 2)]]
    return [
        Bed("sign-ups", signups, mean, beta),
        Bed("random headlines", list(map(problems.bernoulli, rates.tolist())), mean, beta),
        Bed("cafes, CVaR", cafes, rt.CVaR(0.4), stars),
        Bed("clinics, variance", clinics, rt.MeanVariance(0.3), stars),
        Bed("diets", diets, mean, rt.GaussianModel(sigma=5)),
        Bed("routes, CVaR", routes, rt.CVaR(0.2), rt.GaussianModel()),
        Bed("grades, CVaR", rt.Bandit(grades), rt.CVaR(0.25), bounded),
        Bed("rainfall, CVaR", rt.Bandit(rains), rt.CVaR(0.25), unbounded),
        Bed("fills, VaR", rt.Bandit(fills), rt.VaR(0.4), bounded, has_rivals=False),
    ]
