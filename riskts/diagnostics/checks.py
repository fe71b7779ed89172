"""The two tests that the predictive figure draws: of an arm's shape, and of its order."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from riskts._checks import Floats
from riskts.diagnostics.tree import draw_arm

FALSE_ALARMS = 0.01
"""A check fails at a p-value of this or less."""
MOST_COMPARED = 2000
"""The shape of a longer history is checked on this many of its quantiles."""
_GRID = 200


@dataclass(frozen=True)
class ShapeCheck:
    observed: Floats
    replicates: Floats  # a row for each posterior draw, as long as `observed`
    p_value: float


@dataclass(frozen=True)
class DriftCheck:
    paths: dict[str, Floats]  # over 0, …, n rewards
    limit: float  # a path that strays this far from zero fails the check
    p_value: float


def check_shape(
    policy: Any, rewards: Floats, arm: int, draws: int, rng: np.random.Generator
) -> ShapeCheck | None:
    """Could the posterior have paid these rewards? None while there is too little to say.

    The p-value is the share of samples, the observed one included, that lie at least as far as
    it does from their mean distribution function, by Anderson and Darling's weights, which
    stress the tails. The rewards also fitted the posterior, so it errs towards passing.
    """
    if not len(rewards):
        return None
    size = min(len(rewards), MOST_COMPARED)
    observed = np.sort(rewards)[((np.arange(size) + 0.5) * len(rewards) / size).astype(int)]
    _, replicates = draw_arm(policy, rewards, arm, draws, (draws, size), rng)
    if np.isnan(replicates).any():
        return None
    samples = np.sort(np.vstack([observed, replicates]), axis=1)
    grid = np.quantile(samples, (np.arange(_GRID) + 0.5) / _GRID, method="nearest")
    # A reward that differs from an atom of the model only by rounding is that atom.
    grid += 1e-12 * np.abs(grid).max()
    ecdfs = np.array([np.searchsorted(row, grid, side="right") for row in samples]) / size
    mean = ecdfs.mean(axis=0)
    distance = ((ecdfs - mean) ** 2 / (mean * (1 - mean) + 1 / size)).sum(axis=1)
    return ShapeCheck(observed, replicates, float((distance >= distance[0]).mean()))


def check_drift(rewards: Floats, arms_checked: int = 1) -> DriftCheck | None:
    """Could these rewards have come in any order, as every model assumes? None if all are equal.

    One path sums their centred ranks in order of arrival, and sees a change of level. The other
    sums the ranks' distances from the middle, and sees a change of spread. Without drift each,
    once scaled, tends to a Brownian bridge, whose largest excursion has Kolmogorov's law. The
    p-value allows for both paths and for all `arms_checked`, by Bonferroni's rule.
    """
    distinct = len(np.unique(rewards))
    if distinct < 2:
        return None
    ranks = stats.rankdata(rewards) - (len(rewards) + 1) / 2
    scores = {"level": ranks}
    if distinct > 2:  # on two values the level fixes the spread
        scores["spread"] = np.abs(ranks)
    paths = {
        name: np.r_[0, np.cumsum(score - score.mean())] / (score.std() * len(score) ** 0.5)
        for name, score in scores.items()
    }
    furthest = max(np.abs(path).max() for path in paths.values())
    tests = len(paths) * arms_checked
    limit = stats.kstwobign.isf(FALSE_ALARMS / tests)
    return DriftCheck(paths, limit, min(1.0, tests * float(stats.kstwobign.sf(furthest))))
