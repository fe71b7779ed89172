"""Thompson sampling against UCB on three kinds of reward, under the mean and under CVaR."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

import riskts as rt
from baselines import KLUCB, UCB, CVaRUCB
from experiments.problems import UNIT, bernoulli
from experiments.study import Study

ALPHA = 0.25
STARS = np.linspace(0, 1, 5)  # ratings of one to five stars, scaled to [0, 1]
STAR_CHANCES = [
    [0.02, 0.08, 0.45, 0.35, 0.10],
    [0.12, 0.08, 0.10, 0.25, 0.45],
    [0.05, 0.15, 0.30, 0.30, 0.20],
    [0.20, 0.20, 0.20, 0.20, 0.20],
]
# UCB's theorems ask for δ = 1/T², which is cautious. In practice people narrow the bonus.
LOOSE_DELTA = 0.05


def bandits_and_models() -> dict[str, tuple[rt.Bandit, Any]]:
    """Each kind of reward, with the model that fits it."""
    ratings = rt.Bandit([rt.Discrete(STARS, chances) for chances in STAR_CHANCES])
    betas = rt.Bandit([stats.beta(*shape) for shape in [(9, 9), (1.2, 0.8), (4, 3.5), (2, 3)]])
    return {
        "Bernoulli": (bernoulli([0.95, 0.9, 0.85, 0.8]), rt.BetaModel()),
        "finite": (ratings, rt.DirichletModel(STARS)),
        "continuous": (betas, rt.NonparametricModel(upper=1)),
    }


def goals_and_rivals() -> dict[str, tuple[Any, dict[str, Any]]]:
    """Each functional, with the UCBs that aim at it."""
    sigma = 0.5  # any reward in [0, 1] is sub-Gaussian with this σ
    for_mean = {
        "UCB": UCB(sigma),
        f"UCB, δ = {LOOSE_DELTA}": UCB(sigma, LOOSE_DELTA),
        "KL-UCB": KLUCB(),
    }
    for_cvar = {
        "CVaR-UCB": CVaRUCB(ALPHA, UNIT),
        f"CVaR-UCB, δ = {LOOSE_DELTA}": CVaRUCB(ALPHA, UNIT, LOOSE_DELTA),
    }
    return {"mean": (rt.Mean(), for_mean), "cvar": (rt.CVaR(ALPHA), for_cvar)}


def main(argv: Sequence[str] | None = None) -> None:
    study = Study.from_command_line("bayes_vs_ucb", __doc__, argv)
    horizon, runs = study.size((10_000, 200), quick=(500, 4))

    results = {}
    for goal, (risk, rivals) in goals_and_rivals().items():
        for kind, (bandit, model) in bandits_and_models().items():
            policies = {"Thompson": rt.ThompsonSampling(risk, model), **rivals}
            results[kind, repr(risk)] = study.simulate(
                f"{kind.lower()}_{goal}", bandit, policies, risk, horizon=horizon, runs=runs
            )

    tables = {key: rt.compare(result, reference="Thompson") for key, result in results.items()}
    study.table(
        "regret",
        pd.concat(tables, names=["rewards", "risk"]),
        f"Regret after {horizon:,} rounds, over {runs} runs; excess is over Thompson sampling",
    )
    with study.figure("bayes_vs_ucb", 2, 3, panel=(4.0, 3.2)) as axes:
        for ax, ((kind, _), result) in zip(axes, results.items(), strict=True):
            rt.plot_regret(result, ax=ax)
            ax.set(title=f"{kind} rewards", ylim=(0, None))


if __name__ == "__main__":
    main()
