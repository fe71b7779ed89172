"""Two steps past the papers, neither of which has a proof.

A Dirichlet prior of 1/m on each of m atoms, and OptimisticThompson with and without its taper.
Each changes one thing in the published policy, and is measured against it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

import riskts as rt
from experiments import problems
from experiments.flight_data import flights_bandit
from experiments.study import SEED, Study

PUBLISHED = "published"
MARKERS = {PUBLISHED: "D", "prior 1/m": "s", "optimistic": "o", "with taper": "^"}


@dataclass(frozen=True)
class Bed:
    """A test bed: one bandit played many times, or many played once, and the published model."""

    name: str
    bandit: rt.Bandit | list[rt.Bandit]
    model: Any
    alpha: float = 0.1

    @property
    def risk(self) -> rt.CVaR:
        return rt.CVaR(self.alpha)

    def policies(self) -> dict[str, Any]:
        policies: dict[str, Any] = {PUBLISHED: rt.ThompsonSampling(self.risk, self.model)}
        if isinstance(self.model, rt.DirichletModel):
            default = rt.DirichletModel(self.model.support)
            policies["prior 1/m"] = rt.ThompsonSampling(self.risk, default)
        policies["optimistic"] = rt.OptimisticThompson(self.risk, self.model)
        policies["with taper"] = rt.OptimisticThompson(self.risk, self.model, taper=True)
        return policies


def beds(n_problems: int) -> list[Bed]:
    multinomials = problems.random_multinomials(n_problems, SEED)
    dirichlet = rt.DirichletModel(problems.TENTHS, prior=1)
    nonparametric = rt.NonparametricModel(upper=1)
    flights = flights_bandit()
    return [
        *(Bed(f"multinomials {a}", multinomials, dirichlet, a) for a in (0.1, 0.5, 0.9)),
        Bed("rounded Beta arms", problems.rounded_beta_arms(), dirichlet),
        Bed("Beta arms", problems.beta_arms(), nonparametric),
        Bed("flights", flights, rt.NonparametricModel(upper=flights.bounds[1])),
        Bed("rare disaster", problems.rare_disaster(), nonparametric),
    ]


def measure(result: xr.Dataset) -> pd.DataFrame:
    """Each policy's mean regret and 99th percentile, and their ratios to the published policy's.

    `wrong_arm` is the share of runs whose most played arm, between the last two checkpoints, is
    not a best one.
    """
    trials = [dim for dim in ("instance", "run") if dim in result.dims]
    regret = result["regret"].isel(t=-1, drop=True)
    published = regret.sel(policy=PUBLISHED, drop=True)
    means = regret.mean(trials)
    ratio = means / means.sel(policy=PUBLISHED, drop=True)
    # The delta method, on runs that are paired by their rewards.
    spread = (regret - ratio * published).std(trials, ddof=1)
    q99 = regret.quantile(0.99, trials).drop_vars("quantile")
    favourite = result["pulls"].diff("t").isel(t=-1, drop=True).argmax("arm")
    columns = {
        "regret": means,
        "ratio": ratio,
        "ratio_se": spread / np.sqrt(published.size) / published.mean(),
        "q99": q99,
        "q99_ratio": q99 / q99.sel(policy=PUBLISHED, drop=True),
        "wrong_arm": (result["gap"].isel(arm=favourite) > 0).mean(trials),
    }
    return xr.Dataset(columns).to_dataframe()


def plot_measures(table: pd.DataFrame, axes: list[Axes]) -> None:
    names = table.index.unique("bed")
    mean_ax, tail_ax, wrong_ax = axes
    for position, (policy, marker) in enumerate(MARKERS.items()):
        rows = table.xs(policy, level="policy")
        heights = names.get_indexer(rows.index) + 0.17 * (position - 1.5)
        colour = "0.3" if policy == PUBLISHED else f"C{position - 1}"
        style: dict[str, Any] = {"fmt": marker, "color": colour, "markersize": 5}
        wrong_ax.errorbar(100 * rows["wrong_arm"], heights, label=policy, **style)
        if policy != PUBLISHED:
            mean_ax.errorbar(rows["ratio"], heights, xerr=1.96 * rows["ratio_se"], **style)
            tail_ax.errorbar(rows["q99_ratio"], heights, **style)
    for ax in axes:
        for row in range(0, len(names), 2):
            ax.axhspan(row - 0.5, row + 0.5, color="0.95", zorder=0)
    for ax in (mean_ax, tail_ax):
        ax.axvline(1, color="0.3", linewidth=1)
        ax.set_xlabel("ratio to the published policy")
    mean_ax.set_yticks(range(len(names)), names)
    mean_ax.set(title="Mean regret, with a 95% interval", ylim=(len(names) - 0.5, -0.5))
    tail_ax.set(title="99th percentile of regret")
    wrong_ax.set(title="Settled on a wrong arm", xlabel="% of runs")
    wrong_ax.legend(loc="lower right")


def main(argv: Sequence[str] | None = None) -> None:
    study = Study.from_command_line("beyond", __doc__, argv)
    horizon, trials = study.size((5_000, 500), quick=(200, 4))

    tables = {}
    for bed in beds(trials):
        result = study.simulate(
            bed.name.lower().replace(" ", "_"),
            bed.bandit,
            bed.policies(),
            bed.risk,
            horizon=horizon,
            runs=1 if isinstance(bed.bandit, list) else trials,
            checkpoints=[horizon * 9 // 10, horizon],
        )
        tables[bed.name] = measure(result)

    table = pd.concat(tables, names=["bed"])
    study.table("beyond", table, f"CVaR regret after {horizon:,} rounds, over {trials:,} runs")
    with study.figure("beyond", 1, 3, panel=(4.0, 4.4), sharey=True) as axes:
        plot_measures(table, axes)


if __name__ == "__main__":
    main()
