"""The bandits that the experiments play."""

from typing import Any

import numpy as np
from scipy import stats

import riskts as rt

UNIT = (0.0, 1.0)
TENTHS = np.linspace(0, 1, 11)
STARS = np.arange(1, 6)
BETA_SHAPES = [(20, 6), (18, 7), (14, 7)]


def bernoulli(chances: list[float]) -> rt.Bandit:
    return rt.Bandit([rt.Discrete([0, 1], [1 - chance, chance]) for chance in chances])


def normals(means: list[float], sds: list[float]) -> rt.Bandit:
    return rt.Bandit([stats.norm(mean, sd) for mean, sd in zip(means, sds, strict=True)])


def random_ratings(problems: int, rng: int) -> list[rt.Bandit]:
    """Six arms, each uniform on the simplex over one to five stars."""
    weights = np.random.default_rng(rng).dirichlet(np.ones(len(STARS)), size=(problems, 6))
    return [rt.Bandit([rt.Discrete(STARS, arm) for arm in problem]) for problem in weights]


def clipped_normals(means: list[float], sd: float) -> rt.Bandit:
    """Normal arms whose rewards outside [0, 1] move to its ends."""
    return rt.Bandit([rt.Clipped(stats.norm(mean, sd), *UNIT) for mean in means])


def random_multinomials(problems: int, rng: int) -> list[rt.Bandit]:
    """The problems of Baudry et al. 2021: five arms, each uniform on the simplex over `TENTHS`."""
    weights = np.random.default_rng(rng).dirichlet(np.ones(len(TENTHS)), size=(problems, 5))
    return [rt.Bandit([rt.Discrete(TENTHS, arm) for arm in problem]) for problem in weights]


def beta_arms() -> rt.Bandit:
    """Three arms that hardly ever pay under 0.3."""
    return rt.Bandit([stats.beta(*shape) for shape in BETA_SHAPES])


def rounded_beta_arms() -> rt.Bandit:
    """`beta_arms`, with each reward rounded to the nearest tenth."""
    edges = np.r_[0, (TENTHS[:-1] + TENTHS[1:]) / 2, 1]
    return rt.Bandit(
        [rt.Discrete(TENTHS, np.diff(stats.beta.cdf(edges, *shape))) for shape in BETA_SHAPES]
    )


def rare_disaster() -> rt.Bandit:
    """The first arm pays nothing 2% of the time, and still has the best CVaR(0.1)."""
    usual = stats.beta(20, 6).ppf((np.arange(980) + 0.5) / 980)
    return rt.Bandit(
        [rt.Discrete(np.r_[np.zeros(20), usual]), stats.beta(14, 9), stats.beta(12, 9)]
    )


# Tamkin et al. 2019 use truncated normals under these three names. The parameters are ours: a
# reconstruction, fixed before any policy was run on them.


def easy() -> rt.Bandit:
    """Three arms far apart in CVaR. The best mean is not the best CVaR."""
    return _truncated_normals([(0.5, 0.1), (0.6, 0.3), (0.3, 0.1)])


def hard() -> rt.Bandit:
    """Five arms close in CVaR, most of which trade a higher mean for a wider spread."""
    return _truncated_normals([(0.5, 0.1), (0.42, 0.07), (0.55, 0.16), (0.6, 0.22), (0.65, 0.3)])


def one_good_arm(n_arms: int) -> rt.Bandit:
    """One good arm among equal worse ones."""
    return _truncated_normals([(0.5, 0.1)] + [(0.4, 0.15)] * (n_arms - 1))


def _truncated_normals(means_and_sds: list[tuple[float, float]]) -> rt.Bandit:
    return rt.Bandit([truncated_normal(mean, sd) for mean, sd in means_and_sds])


def truncated_normal(mean: float, sd: float) -> Any:
    """N(mean, sd²), given that it falls in [0, 1]."""
    return stats.truncnorm(-mean / sd, (1 - mean) / sd, loc=mean, scale=sd)
