"""Which policy should I use? The regret of each beside Thompson sampling's, with the same model.

The constants of OptimisticGittins were chosen on `tuning_beds`, and are reported on
`reported_beds`. The two tuned rivals get more: their best setting for each bed, from another seed.
"""

import argparse
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from scipy import stats

import riskts as rt
from baselines import ExploreThenCommit, RhoLCB
from experiments import problems
from experiments.study import SEED, Study

THOMPSON = "Thompson"
MARKERS = {
    "Gittins": "o",
    "Gittins, anytime": "s",
    "tapered Thompson": "^",
    "tuned UCB": "v",
    "tuned commit": "x",
}
LONG_BEDS = ("conversions", "yields", "scores, CVaR")


@dataclass(frozen=True)
class Bed:
    """One bandit played many times, or many played once.

    `has_rivals` is false where ρ of an arm's own rewards, which the rivals need, costs O(n).
    """

    name: str
    bandit: rt.Bandit | list[rt.Bandit]
    risk: rt.Risk
    model: Any
    has_rivals: bool = True

    def policies(self) -> dict[str, Any]:
        return {
            THOMPSON: rt.ThompsonSampling(self.risk, self.model),
            "Gittins": rt.OptimisticGittins(self.risk, self.model),
            "Gittins, anytime": rt.OptimisticGittins(self.risk, self.model, anytime=True),
        }

    def rivals(self, horizon: int, trials: int) -> dict[str, Any]:
        if not self.has_rivals:
            return {}
        risk, scales = self.risk, 1e-4 * 2.0 ** np.arange(-1, 7)
        bonuses = [RhoLCB(risk, sigma=1, lipschitz=1, scale=scale) for scale in scales]
        commits = [ExploreThenCommit(risk, 5 * 2**power) for power in range(7)]
        return {
            "tapered Thompson": rt.OptimisticThompson(risk, self.model, taper=True),
            "tuned UCB": self.best_of(bonuses, horizon, trials),
            "tuned commit": self.best_of(commits, horizon, trials),
        }

    def best_of(self, policies: list[Any], horizon: int, trials: int) -> Any:
        named = {repr(policy): policy for policy in policies}
        result = self.play(rt.simulate, named, horizon, trials, rng=SEED + 1, progress=False)
        return named[rt.compare(result)["regret"].idxmin()]

    def play(
        self,
        simulate: Callable[..., xr.Dataset],
        policies: dict[str, Any],
        horizon: int,
        trials: int,
        **options: Any,
    ) -> xr.Dataset:
        many = isinstance(self.bandit, list)
        bandit = self.bandit[:trials] if isinstance(self.bandit, list) else self.bandit
        options |= {"runs": 1 if many else trials, "checkpoints": [horizon * 9 // 10, horizon]}
        return simulate(bandit, policies, self.risk, horizon=horizon, **options)


def tuning_beds(n_problems: int) -> list[Bed]:
    mean, cvar, bounded = rt.Mean(), rt.CVaR(0.1), rt.NonparametricModel(upper=1)
    coins = np.random.default_rng(100).random((n_problems, 10)).tolist()
    clicks = problems.bernoulli([0.1, 0.06, 0.05, 0.05, 0.03, 0.03, 0.02, 0.01])
    multinomials, stars = problems.random_multinomials(n_problems, 100), problems.STARS
    ratings = problems.random_ratings(n_problems, 2)
    normals = problems.normals([1, 0.8, 0.5, 0.4, 0, -0.5], [1] * 6)
    funds = problems.normals([0.3, 0.6, 1, 0.1, 1.2], [0.4, 0.7, 1.5, 0.3, 2])
    gumbels = [stats.gumbel_l(*pair) for pair in [(0, 0.5), (1, 1.2), (-0.5, 0.4), (0, 1)]]
    return [
        Bed("random coins", list(map(problems.bernoulli, coins)), mean, rt.BetaModel()),
        Bed("two coins", problems.bernoulli([0.8, 0.9]), mean, rt.BetaModel()),
        Bed("clicks", clicks, mean, rt.BetaModel()),
        Bed("multinomials", multinomials, cvar, rt.DirichletModel(problems.TENTHS, prior=1)),
        Bed("stars, variance", ratings, rt.MeanVariance(0.5), rt.DirichletModel(stars)),
        Bed("normals", normals, mean, rt.GaussianModel(sigma=1)),
        Bed("funds, entropic", funds, rt.Entropic(1), rt.GaussianModel(), has_rivals=False),
        Bed("Beta arms", problems.beta_arms(), cvar, bounded),
        Bed("rare disaster", problems.rare_disaster(), cvar, bounded),
        Bed("gumbels", rt.Bandit(gumbels), rt.CVaR(0.2), rt.NonparametricModel()),
    ]


def reported_beds(n_problems: int) -> list[Bed]:
    mean, beta, bounded = rt.Mean(), rt.BetaModel(), rt.NonparametricModel(upper=1)
    stars, rng = rt.DirichletModel(problems.STARS), np.random.default_rng(200)
    floored = rt.Constrained(mean, rt.CVaR(0.2), at_least=2, penalty=2)
    variance = rt.MeanVariance(0.5)
    conversions = problems.bernoulli([0.12, 0.15, 0.2, 0.08, 0.1])
    cures = list(map(problems.bernoulli, rng.beta(4, 4, (n_problems, 6)).tolist()))
    yields = problems.normals([10, 11, 12, 9, 10.5, 8, 11.3], [2] * 7)
    machines = problems.normals([5, 5.6, 6.2, 4.6], [0.6, 1.1, 1.8, 0.5])
    scores = [stats.beta(*shape) for shape in [(7, 3), (14, 9), (3, 1.5), (9, 8), (5, 4)]]
    waits = [stats.gamma(*each) for each in [(2, 0, 1.5), (9, 0, 0.3), (4, 0, 0.5), (1, 0, 3)]]
    peaks = [stats.triang(peak) for peak in (0.3, 0.5, 0.65, 0.8)]
    return [
        Bed("conversions", conversions, mean, beta),
        Bed("random cures", cures, mean, beta),
        Bed("stars, Wang", problems.random_ratings(n_problems, 201), rt.Wang(0.5), stars),
        Bed("stars, floor", problems.random_ratings(n_problems, 202), floored, stars),
        Bed("yields", yields, mean, rt.GaussianModel(sigma=2)),
        Bed("machines, variance", machines, variance, rt.GaussianModel(), has_rivals=False),
        Bed("scores, CVaR", rt.Bandit(scores), rt.CVaR(0.2), bounded),
        Bed("gammas, CVaR", rt.Bandit(waits), rt.CVaR(0.3), rt.NonparametricModel()),
        Bed("triangles, median", rt.Bandit(peaks), rt.VaR(0.5), bounded, has_rivals=False),
    ]


def measure(result: xr.Dataset) -> pd.DataFrame:
    """Each policy's mean regret and 99th percentile, and their ratios to Thompson sampling's.

    `wrong_arm` is the share of runs whose most played arm, between the last two checkpoints, is
    not a best one.
    """
    trials = [dim for dim in ("instance", "run") if dim in result.dims]
    regret = result["regret"].isel(t=-1, drop=True).stack(trial=trials)
    regret = regret.drop_vars(["trial", *trials])
    thompson = regret.sel(policy=THOMPSON, drop=True)
    ratio = regret.mean("trial") / thompson.mean()
    # The delta method, on runs that are paired by their rewards.
    spread = (regret - ratio * thompson).std("trial", ddof=1)
    again = np.random.default_rng(SEED).integers(thompson.size, size=(200, thompson.size))
    resampled = regret.isel(trial=xr.DataArray(again, dims=("resample", "trial")))
    favourite = result["pulls"].diff("t").isel(t=-1, drop=True).argmax("arm")
    columns = {
        "regret": regret.mean("trial"),
        "ratio": ratio,
        "ratio_se": spread / np.sqrt(thompson.size) / thompson.mean(),
        "q99_ratio": _tail_ratio(regret),
        "q99_ratio_se": _tail_ratio(resampled).std("resample"),
        "wrong_arm": (result["gap"].isel(arm=favourite) > 0).mean(trials),
    }
    return xr.Dataset(columns).to_dataframe()[list(columns)]


def _tail_ratio(regret: xr.DataArray) -> xr.DataArray:
    q99 = regret.quantile(0.99, "trial").drop_vars("quantile")
    return q99 / q99.sel(policy=THOMPSON, drop=True)


def overall(table: pd.DataFrame) -> pd.DataFrame:
    """Over the beds that each policy played: the geometric mean of its ratios, and its worst."""
    logs = table.assign(log=np.log(table["ratio"]), noise=(table["ratio_se"] / table["ratio"]) ** 2)
    by_policy = logs.groupby("policy", sort=False)
    mean, beds = np.exp(by_policy["log"].mean()), by_policy.size()
    columns = {
        "beds": beds,
        "ratio": mean,
        "ratio_se": mean * np.sqrt(by_policy["noise"].sum()) / beds,
        "worst_ratio": by_policy["ratio"].max(),
        "worst_q99_ratio": by_policy["q99_ratio"].max(),
        "wrong_arm": by_policy["wrong_arm"].mean(),
    }
    return pd.DataFrame(columns)


def plot_measures(table: pd.DataFrame, axes: list[Axes]) -> None:
    names = table.index.unique("bed")
    mean_ax, tail_ax, wrong_ax = axes
    for position, (policy, marker) in enumerate({**MARKERS, THOMPSON: "D"}.items()):
        rows = table.xs(policy, level="policy")
        heights = names.get_indexer(rows.index) + 0.14 * (position - 2.5)
        colour = "0.3" if policy == THOMPSON else f"C{position}"
        style: dict[str, Any] = {"fmt": marker, "color": colour, "markersize": 4.5}
        wrong_ax.errorbar(100 * rows["wrong_arm"], heights, label=policy, **style)
        if policy != THOMPSON:
            mean_ax.errorbar(rows["ratio"], heights, xerr=1.96 * rows["ratio_se"], **style)
            tail_ax.errorbar(rows["q99_ratio"], heights, xerr=1.96 * rows["q99_ratio_se"], **style)
    for ax in axes:
        for row in range(0, len(names), 2):
            ax.axhspan(row - 0.5, row + 0.5, color="0.95", zorder=0)
    for ax in (mean_ax, tail_ax):
        ax.axvline(1, color="0.3", linewidth=1)
        ax.set_xscale("log", base=2)
        ax.xaxis.set_major_formatter("{x:g}")
        ax.set_xlabel("ratio to Thompson sampling, with a 95% interval")
    mean_ax.set_yticks(range(len(names)), names)
    mean_ax.set(title="Mean regret", ylim=(len(names) - 0.5, -0.5))
    tail_ax.set(title="99th percentile of regret")
    wrong_ax.set(title="Settled on a wrong arm", xlabel="% of runs")
    wrong_ax.figure.legend(loc="outside lower center", ncols=6)


def run_beds(
    study: Study, name: str, beds: list[Bed], size: tuple[int, int], *, batch_size: int = 1
) -> pd.DataFrame:
    """Play and tabulate the beds. `size` is the horizon and the runs."""
    (horizon, trials), tables = size, {}
    for bed in beds:
        policies = bed.policies() | bed.rivals(horizon, max(trials // 20, 2))
        simulate = partial(study.simulate, "_".join(re.findall(r"\w+", f"{name} {bed.name}")))
        tables[bed.name] = measure(bed.play(simulate, policies, *size, batch_size=batch_size))
    table = pd.concat(tables, names=["bed"])
    title = f"Regret after {horizon:,} rounds in batches of {batch_size}, over {trials:,} runs"
    study.table(name, table, title)
    study.table(f"{name}_overall", overall(table), "Over all these beds")
    return table


def compare_priors(study: Study, horizon: int, trials: int) -> None:
    """The default Dirichlet prior of 1/m on each of m atoms, against the papers' 1."""
    risk, tables = rt.CVaR(0.1), {}
    policies = {
        THOMPSON: rt.ThompsonSampling(risk, rt.DirichletModel(problems.TENTHS, prior=1)),
        "prior 1/m": rt.ThompsonSampling(risk, rt.DirichletModel(problems.TENTHS)),
    }
    for bed in [
        Bed("multinomials", problems.random_multinomials(trials, SEED), risk, None),
        Bed("rounded", problems.rounded_beta_arms(), risk, None),
    ]:
        simulate = partial(study.simulate, f"priors_{bed.name}")
        tables[bed.name] = measure(bed.play(simulate, policies, horizon, trials))
    study.table("priors", pd.concat(tables, names=["bed"]), "The prior 1/m against the prior 1")


def _add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--tuning-beds", action="store_true", help="play only the tuning beds")


def main(argv: Sequence[str] | None = None) -> None:
    study = Study.from_command_line("beyond", __doc__, argv, _add_options)
    size = study.size((3_000, 4_000), quick=(100, 4))
    if study.options.tuning_beds:
        run_beds(study, "tuning", tuning_beds(size[1]), size)
        return
    beds = reported_beds(size[1])
    table = run_beds(study, "beyond", beds, size)
    with study.figure("beyond", 1, 3, panel=(4.0, 6.0), sharey=True) as axes:
        plot_measures(table, axes)
    few = [replace(bed, has_rivals=False) for bed in beds if bed.name in LONG_BEDS]
    run_beds(study, "long", few, study.size((100_000, 200), quick=(200, 2)))
    run_beds(study, "batches", few, study.size((3_000, 400), quick=(100, 2)), batch_size=50)
    compare_priors(study, *study.size((5_000, 500), quick=(100, 4)))


if __name__ == "__main__":
    main()
