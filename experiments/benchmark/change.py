"""What a window, a watch for changes and a delay add to a round."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import riskts as rt
from experiments.benchmark import workloads as work
from experiments.benchmark.targets import Row, Targets, Timed

_WORKLOADS = {**work.MODELS, "CVaR-UCB": (work.BETAS, work.CVAR_UCB)}


def rows(targets: Targets) -> Iterator[Row]:
    for name in _WORKLOADS:
        yield from rows_of(name, targets)


def rows_of(name: str, targets: Targets) -> Iterator[Row]:
    bandit, policy = _WORKLOADS[name]
    plain, windowed, restarting = (
        targets.ours(bandit, each, 10**4, runs=20)
        for each in (policy, rt.Windowed(policy, 1000), rt.Restarting(policy))
    )
    options: dict[str, Any] = {"horizon": plain.rounds // 20, "runs": 20, "n_jobs": 1}
    late = partial(
        rt.simulate, bandit, {name: policy}, rt.Mean(), rng=0, progress=False, delay=100, **options
    )
    late()
    usual, *times = targets.per_round(plain, windowed, Timed(late, plain.rounds), restarting)
    limits = {"a window of 1,000": 3, "a delay of 100": 3, "restarting": 10}
    for (kind, limit), taken in zip(limits.items(), times, strict=True):
        yield Row(f"{name}: {kind} / plain", "µs", taken, usual, at_most=limit)
