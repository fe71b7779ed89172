"""A round with features, beside the peers' and as the run grows."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import stats

import riskts as rt
from experiments.benchmark.peers import Job
from experiments.benchmark.targets import Row, Targets
from experiments.contexts.peers import BayesianBandits, Mabwiser

_RNG = np.random.default_rng(0)
_FEATURES = _RNG.uniform(-1.7, 1.7, (50, 4))
_MEANS = _FEATURES @ _RNG.normal(0, 0.5, (4, 4))


def rows(targets: Targets) -> Iterator[Row]:
    bandits = [rt.Bandit([stats.norm(mean) for mean in means]) for means in _MEANS]
    by_features: Any = rt.ContextualBandit(_FEATURES, bandits)
    by_label: Any = rt.ContextualBandit(range(12), bandits[:12])
    linear = rt.ThompsonSampling(rt.Mean(), rt.LinearModel())
    ours, *theirs = targets.per_round(
        targets.ours(by_features, linear, 10**4, runs=20),
        *(targets.peer(partial(_played, peer), 500) for peer in (Mabwiser(), BayesianBandits())),
    )
    for name, peer in zip(("mabwiser", "bayesianbandits"), theirs, strict=True):
        yield Row(f"Linear: {name} / riskts", "µs", peer, ours, at_least=20)

    models = {
        "Linear": (by_features, rt.LinearModel()),
        "Segmented": (by_label, rt.SegmentedModel(rt.NonparametricModel())),
    }
    for name, (bandit, model) in models.items():
        policy = rt.ThompsonSampling(rt.CVaR(0.1), model)
        long, short = targets.per_round(
            targets.ours(bandit, policy, 2 * 10**5, runs=1),
            targets.ours(bandit, policy, 10**4, runs=10),
        )
        yield Row(f"{name} CVaR: T = 2·10⁵ / 10⁴", "µs", long, short, at_most=1.2)


def _played(policy: Any, rounds: int) -> Job:
    rng = np.random.default_rng(0)
    cases = rng.integers(len(_FEATURES), size=rounds)
    rewards = rng.normal(_MEANS[cases]).tolist()

    def play() -> None:
        learner = policy.start(_MEANS.shape[1], None)
        for context, paid in zip(_FEATURES[cases], rewards, strict=True):
            arm = learner.select(rng, context)
            learner.update(arm, paid[arm], context)

    return play
