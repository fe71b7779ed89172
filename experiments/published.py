"""Published results beside ours.

The regrets that Baudry, Kaufmann & Maillard print in "Sub-sampling for efficient non-parametric
bandit exploration" (2020), and the random problems of Baudry, Gautron, Kaufmann & Maillard (2021).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from scipy import stats

import riskts as rt
from baselines import BrownUCB, CVaRUCB, SubSampling
from experiments.problems import TENTHS, UNIT, bernoulli, clipped_normals, random_multinomials
from experiments.study import SEED, Study

PUBLISHED_HORIZON = 20_000
PUBLISHED_RUNS = 5_000
TOLERANCE = 3  # standard errors of the difference
LEVELS = (0.1, 0.5, 0.9)


@dataclass(frozen=True)
class Row:
    """A published regret in the mean, as printed, with its standard deviation over runs."""

    name: str
    bandit: rt.Bandit
    policy: Any
    regret: Decimal
    sd: float

    def simulate(self, runs: int, *, progress: bool = False) -> xr.Dataset:
        return rt.simulate(
            self.bandit,
            {type(self.policy).__name__: self.policy},
            rt.Mean(),
            horizon=PUBLISHED_HORIZON,
            runs=runs,
            rng=SEED,
            checkpoints=10,
            progress=progress,
        )

    def beside(self, result: xr.Dataset) -> dict[str, Any]:
        """Their figure and ours. `z` is the difference in its own standard errors."""
        regrets = result["regret"].isel(policy=0).sel(t=PUBLISHED_HORIZON).to_numpy()
        ours, our_sd = regrets.mean(), regrets.std(ddof=1)
        difference = ours - float(self.regret)
        error = math.sqrt(self.sd**2 / PUBLISHED_RUNS + our_sd**2 / len(regrets))
        half_a_digit = 10.0 ** int(self.regret.as_tuple().exponent) / 2
        allowed = TOLERANCE * error + half_a_digit
        return {
            "published": float(self.regret),
            "published_sd": self.sd,
            "ours": ours,
            "our_sd": our_sd,
            "runs": len(regrets),
            "z": difference / error,
            "allowed": allowed,
            "agrees": abs(difference) <= allowed,
        }


def published_rows() -> list[Row]:
    models = rt.BetaModel(), rt.GaussianModel(sigma=1), rt.NonparametricModel(upper=1)
    beta, gaussian, nonparametric = (rt.ThompsonSampling(rt.Mean(), model) for model in models)
    duels, floored = SubSampling(rt.Mean()), clipped_normals([0, 0.2], 0.3)
    rare = bernoulli([0.1] + 3 * [0.01] + 3 * [0.03] + 3 * [0.05])
    normals = rt.Bandit([stats.norm(mean, 1) for mean in (1.5, 1, 0.5, 0)])
    narrow, wide = clipped_normals([0.5, 0.6], 0.1), clipped_normals([0.4, 0.5, 0.6, 0.7], 1)
    return [
        Row("two_bernoulli", bernoulli([0.8, 0.9]), beta, Decimal("11.2"), 10.0),
        Row("ten_bernoulli", rare, beta, Decimal("94.2"), 15.8),
        Row("four_normal", normals, gaussian, Decimal("49.7"), 26.9),
        Row("two_clipped_normal", narrow, nonparametric, Decimal("4.2"), 0.6),
        Row("four_clipped_normal", wide, nonparametric, Decimal("70"), 39.4),
        Row("two_clipped_normal_subsampling", narrow, duels, Decimal("1.5"), 0.7),
        Row("two_floored_normal_subsampling", floored, duels, Decimal("4.6"), 2.4),
    ]


def repeat_rows(study: Study) -> None:
    runs = study.size(1_000, quick=3)
    comparisons = {}
    for row in published_rows():
        result = row.simulate(runs, progress=not study.quick)
        study.save(row.name, result)
        comparisons[row.name] = row.beside(result)
    table = pd.DataFrame.from_dict(comparisons, orient="index").rename_axis("arms")
    study.table("rows", table, f"Regret in the mean after {PUBLISHED_HORIZON:,} rounds")
    with study.figure("published", panel=(8.5, 3.4)) as (ax,):
        plot_agreement(table, ax)


def plot_agreement(table: pd.DataFrame, ax: Axes) -> None:
    labels = [
        f"{str(arms).replace('_', ' ')}: {row['ours']:.2f} against {row['published']:g}"
        for arms, row in table.iterrows()
    ]
    allowed = 100 * table["allowed"] / table["published"]
    difference = 100 * (table["ours"] / table["published"] - 1)
    widest = max(allowed.max(), difference.abs().max())
    ax.barh(labels, 2 * allowed, left=-allowed, height=0.5, color="0.85", label="agrees")
    ax.plot(difference, labels, "o", label="riskts")
    ax.axvline(0, color="0.3", linewidth=0.8)
    ax.set_xlim(-1.1 * widest, 1.1 * widest)
    ax.invert_yaxis()
    ax.set_xlabel("difference from the published regret (%)")
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1))


def repeat_random_problems(study: Study) -> None:
    horizon, problems = study.size((10_000, 1_000), quick=(300, 6))
    bandits = random_multinomials(problems, SEED)
    results = {}
    for alpha in LEVELS:
        risk = rt.CVaR(alpha)
        policies = {
            "M-CVTS": rt.ThompsonSampling(risk, rt.DirichletModel(TENTHS, prior=1)),
            "CVaR-UCB": CVaRUCB(alpha, UNIT),
            "Brown-UCB": BrownUCB(alpha, UNIT),
        }
        results[alpha] = study.simulate(
            f"multinomials_{alpha}", bandits, policies, risk, horizon=horizon, runs=1
        )

    tables = {alpha: rt.compare(result, reference="M-CVTS") for alpha, result in results.items()}
    study.table(
        "multinomials",
        pd.concat(tables, names=["alpha"]),
        f"CVaR regret after {horizon:,} rounds, over {problems:,} random problems",
    )
    with study.figure("multinomials", 1, len(LEVELS), panel=(4.0, 3.2)) as axes:
        for ax, (alpha, result) in zip(axes, results.items(), strict=True):
            rt.plot_regret(result, ax=ax)
            ax.set_title(f"α = {alpha}")


def main(argv: Sequence[str] | None = None) -> None:
    study = Study.from_command_line("published", __doc__, argv)
    repeat_rows(study)
    repeat_random_problems(study)


if __name__ == "__main__":
    main()
