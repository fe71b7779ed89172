"""The bandits that the experiments play."""

from typing import Any

from scipy import stats

import riskts as rt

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
    return rt.Bandit([_truncated_normal(mean, sd) for mean, sd in means_and_sds])


def _truncated_normal(mean: float, sd: float) -> Any:
    """N(mean, sd²), given that it falls in [0, 1]."""
    return stats.truncnorm(-mean / sd, (1 - mean) / sd, loc=mean, scale=sd)
