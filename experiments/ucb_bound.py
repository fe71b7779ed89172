"""UCB and ρ-LCB under their regret bounds, on normal arms that each have their own spread.

Beside them: explore-then-commit over a range of exploration budgets, ρ-LCB with its width tuned on
other bandits, and Thompson sampling, which is not told the spreads.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from scipy import stats

import riskts as rt
from baselines import UCB, ExploreThenCommit, RhoLCB
from experiments.study import SEED, Study

MEANS = (1.0, 0.8, 0.5, 0.2)
SIGMAS = (1.0, 0.5, 2.0, 0.25)
TAIL = rt.CVaR(0.25)


def normal_arms(means: Iterable[float] = MEANS) -> rt.Bandit:
    return rt.Bandit([stats.norm(mean, sigma) for mean, sigma in zip(means, SIGMAS, strict=True)])


def main(argv: Sequence[str] | None = None) -> None:
    study = Study.from_command_line("ucb_bound", __doc__, argv)
    with study.figure("ucb_bound", 1, 3, panel=(4.6, 4.0)) as (left, middle, right):
        ucb_under_its_bound(study, left)
        explore_then_commit(study, middle)
        rho_lcb_under_its_bound(study, right)


def ucb_under_its_bound(study: Study, ax: Axes) -> None:
    """UCB's δ depends on the horizon, so each horizon is a simulation of its own."""
    bandit, ucb = normal_arms(), UCB(SIGMAS)
    policies = {
        "UCB, each arm's σ": ucb,
        "UCB, the largest σ": UCB(max(SIGMAS)),
        "Thompson": rt.ThompsonSampling(rt.Mean(), rt.GaussianModel()),
    }
    horizons = study.size([100, 300, 1000, 3000, 10_000, 30_000, 100_000], quick=[30, 100])
    runs = study.size(100, quick=2)
    results = [
        rt.simulate(bandit, policies, rt.Mean(), horizon=t, runs=runs, checkpoints=[t], rng=SEED)
        for t in study.progress(horizons, "horizons")
    ]
    result = xr.concat(results, "t", data_vars="minimal")
    study.save("ucb", result)
    bounds = [ucb.regret_bound(bandit, horizon) for horizon in horizons]
    table = result["regret"].mean("run").transpose("t", "policy").to_pandas()
    study.table("ucb", table.assign(bound=bounds), "Regret in the mean, by horizon")

    rt.plot_regret(result, ax=ax, logx=True, logy=True)
    ax.plot(horizons, bounds, color="black", label="Bound, each arm's σ")
    finish(ax, title="UCB", xlabel="Horizon", ylabel="Regret in the mean")


def explore_then_commit(study: Study, ax: Axes) -> None:
    horizon, runs = study.size((10_000, 300), quick=(100, 2))
    budgets = np.unique(np.geomspace(1, horizon // len(MEANS), study.size(16, quick=3)).round())
    names = [f"pulls={pulls:.0f}" for pulls in budgets]
    policies: dict[str, Any] = {
        name: ExploreThenCommit(rt.Mean(), int(pulls))
        for name, pulls in zip(names, budgets, strict=True)
    }
    policies["UCB"] = UCB(SIGMAS)
    result = study.simulate(
        "commit", normal_arms(), policies, rt.Mean(), horizon=horizon, runs=runs, checkpoints=1
    )
    table = rt.compare(result).loc[list(policies), ["regret", "se", "q95"]]
    study.table("commit", table, f"Explore-then-commit: regret after {horizon:,} rounds")

    commit, ucb = table.loc[names], table.loc["UCB", "regret"]
    style: dict[str, Any] = {"color": "C3", "label": "Explore-then-commit"}
    ax.errorbar(budgets, commit["regret"], 1.96 * commit["se"], marker="o", markersize=3, **style)
    ax.plot(budgets, commit["q95"], color="C3", ls=":", label="Its 95th percentile")
    ax.axhline(ucb, color="C0", label="UCB, each arm's σ")
    finish(
        ax,
        title=f"Explore-then-commit, {horizon:,} rounds",
        xlabel="Pulls of each arm before committing",
        ylim=(ucb / 5, horizon),
        ylabel="Regret in the mean",
    )


def tuned_scale(study: Study, horizon: int) -> float:
    """The scale with the least regret on other bandits, with the same spreads and random means."""
    means = np.random.default_rng(SEED).random((study.size(24, quick=2), len(MEANS)))
    scales = study.size([1e-4, 2e-4, 5e-4, 1e-3, 2e-3, 5e-3, 1e-2], quick=[1e-3, 1e-2])
    result = study.simulate(
        "tuning",
        list(map(normal_arms, means)),
        {str(scale): RhoLCB(TAIL, SIGMAS, scale=scale) for scale in scales},
        TAIL,
        horizon=horizon,
        runs=2,
        checkpoints=1,
        rng=SEED + 1,
    )
    table = rt.compare(result)[["regret", "se"]].rename_axis("scale")
    study.table("tuning", table, f"ρ-LCB's regret on {len(means)} other bandits")
    return float(table.index[0])


def rho_lcb_under_its_bound(study: Study, ax: Axes) -> None:
    """The paper has one σ for all arms. The tuned variant is also given each arm's own."""
    bandit, published = normal_arms(), RhoLCB(TAIL, max(SIGMAS))
    horizon, runs = study.size((100_000, 50), quick=(100, 2))
    scale = tuned_scale(study, horizon)
    policies = {
        "ρ-LCB as published": published,
        f"Tuned, scale {scale:g} (outside the theorem)": RhoLCB(TAIL, SIGMAS, scale=scale),
        "Thompson": rt.ThompsonSampling(TAIL, rt.GaussianModel()),
    }
    result = study.simulate("rho_lcb", bandit, policies, TAIL, horizon=horizon, runs=runs)
    rounds = np.geomspace(10, horizon, 9).round().astype(int)
    bounds = [published.regret_bound(bandit, t) for t in rounds]
    in_turn = rounds * result["gap"].mean().item()
    marks = pd.DataFrame({"regret": {"Every arm in turn": in_turn[-1], "Bound": bounds[-1]}})
    table = pd.concat([rt.compare(result)[["regret", "se"]], marks])
    study.table("rho_lcb", table, f"Regret in {TAIL!r} after {horizon:,} rounds")

    rt.plot_regret(result, ax=ax, logx=True, logy=True)
    ax.plot(rounds, in_turn, color="0.47", linewidth=1, label="Every arm in turn")
    ax.plot(rounds, bounds, color="black", label="Bound, as published")
    finish(ax, title="ρ-LCB", xlim=(10, horizon), ylim=(1, None), legend_at=(0.02, 0.58))


def finish(ax: Axes, legend_at: tuple[float, float] | None = None, **settings: Any) -> None:
    ax.set(xscale="log", yscale="log", **settings)
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(loc=legend_at, frameon=False, fontsize="small")


if __name__ == "__main__":
    main()
