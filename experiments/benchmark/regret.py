"""What less regret costs in time, and what reading the rewards does."""

from collections.abc import Iterator

import riskts as rt
from baselines import SubSampling
from experiments.benchmark import workloads as work
from experiments.benchmark.targets import Row, Targets


def rows(targets: Targets) -> Iterator[Row]:
    for name, (bandit, thompson) in work.MODELS.items():
        gittins = rt.OptimisticGittins(thompson.risk, thompson.model)
        short, short_thompson, long, long_thompson = targets.per_round(
            *(
                targets.ours(bandit, policy, horizon, runs=runs)
                for horizon, runs in [(10**4, 20), (10**5, 4)]
                for policy in (gittins, thompson)
            )
        )
        label, ratio = f"{name}: Gittins / Thompson", short / short_thompson
        yield Row(f"{label}, T = 10⁴", "µs", short, short_thompson, at_most=15)
        yield Row(f"{label}, T = 10⁵", "µs", long, long_thompson, at_most=round(ratio, 1))

    duels, thompson_round = targets.per_round(
        targets.ours(work.BETAS, SubSampling(work.CVAR), 10**4, runs=20),
        targets.ours(work.BETAS, work.NONPARAMETRIC, 10**4, runs=20),
    )
    yield Row("Sub-sampling / nonparametric Thompson", "µs", duels, thompson_round, at_most=15)
