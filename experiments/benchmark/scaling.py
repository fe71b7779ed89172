"""The cost of a round against the horizon and against the number of arms, hard cases included."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.axes import Axes

import riskts as rt
from experiments.benchmark import peers
from experiments.benchmark import workloads as work
from experiments.benchmark.targets import Targets

_ROUNDS = 10**5  # short runs are repeated up to this many rounds


class Curve(NamedTuple):
    name: str
    bandit: rt.Bandit
    policy: Any
    longest: int  # horizon


_BY_HORIZON = [
    Curve("Nonparametric, CVaR", work.BETAS, work.NONPARAMETRIC, 10**6),
    Curve("CVaR-UCB", work.BETAS, work.CVAR_UCB, 10**6),
    Curve("Dirichlet, CVaR", work.MULTINOMIALS, work.DIRICHLET, 10**6),
    Curve("Nonparametric, CVaR, best arms tied", work.TIED_BETAS, work.NONPARAMETRIC, 10**5),
    Curve("Nonparametric, VaR, best arms tied", work.TIED_BETAS, work.QUANTILE, 10**6),
    Curve("Nonparametric, mean-variance", work.BETAS, work.NOT_MONOTONE, 10**6),
]


def by_horizon(targets: Targets) -> Iterator[tuple[str, int, float]]:
    for horizon in (10**3, 3 * 10**3, 10**4, 3 * 10**4, 10**5, 10**6):
        for name, bandit, policy, longest in _BY_HORIZON:
            if horizon <= longest:
                runs = max(min(_ROUNDS, longest) // horizon, 1)
                (cost,) = targets.per_round(targets.ours(bandit, policy, horizon, runs))
                yield name, horizon, cost
        if horizon <= 3 * 10**4:
            (cost,) = targets.per_round(targets.peer(peers.textbook_nonparametric, horizon))
            yield "Textbook NumPy loop, CVaR", horizon, cost


def by_arms(targets: Targets) -> Iterator[tuple[str, int, float]]:
    for n_arms in (3, 10, 30, 100, 300, 1000):
        bandit, runs = work.many_betas(n_arms), max(100 // n_arms, 1)
        for name, _, policy, _ in _BY_HORIZON[:2]:
            (cost,) = targets.per_round(targets.ours(bandit, policy, 10**4, runs))
            yield name, n_arms, cost


def tabulate(points: Iterator[tuple[str, int, float]], against: str) -> pd.DataFrame:
    table = pd.DataFrame(points, columns=["case", against, "cost"])
    return table.pivot(index="case", columns=against, values="cost").loc[table["case"].unique()]


def draw(table: pd.DataFrame, ax: Axes, label: str) -> None:
    for (case, costs), marker in zip(table.iterrows(), "osD^v<>", strict=False):
        ax.loglog(costs.dropna(), marker=marker, label=case)
    ax.set(xlabel=label, ylabel="CPU time a round (µs)")
    ax.grid(alpha=0.3)
