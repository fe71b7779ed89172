"""Different functionals pick different arms, and Thompson sampling finds each.

Then the two set-ups of Chang & Tan (2022): Thompson sampling against ρ-LCB, with the slope of the
lower bound.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from scipy import stats

import riskts as rt
from baselines import RhoLCB
from experiments.study import Study

MODEL = rt.NonparametricModel(upper=1)
TASTES = (rt.CVaR(0.05), rt.VaR(0.2), rt.MeanVariance(3), rt.Mean(), rt.UpperCVaR(0.1))
CHANG_AND_TAN = {
    "mean_variance": 0.5 * rt.MeanVariance(2) + rt.UpperCVaR(0.05),
    "distortions": rt.ProportionalHazard(0.7) + rt.Lookback(0.6),
}
# Neither functional claims a Lipschitz constant. Shifting the rewards shows that one would have to
# be at least 1.5, so this choice is generous to ρ-LCB.
LIPSCHITZ = 1.0
RIVAL = f"ρ-LCB, L = {LIPSCHITZ:g} (outside its theorem)"


def five_characters() -> rt.Bandit:
    """One arm to suit each of `TASTES`."""
    return rt.Bandit(
        {
            "steady": stats.beta(200, 200),
            "rare failure": rt.Discrete([0.05, 0.65], [0.1, 0.9]),
            "balanced": stats.beta(12, 7),
            "high mean": stats.beta(2, 0.95),
            "long shot": stats.beta(0.15, 0.25),
        }
    )


def main(argv: Sequence[str] | None = None) -> None:
    study = Study.from_command_line("risk_functionals", __doc__, argv)
    with study.figure("risk_functionals", 1, 3, panel=(4.6, 4.0)) as (first, *others):
        find_each_arm(study, first)
        slopes = {
            name: against_rho_lcb(study, name, ax)
            for name, ax in zip(CHANG_AND_TAN, others, strict=True)
        }
    study.table(
        "chang_and_tan",
        pd.concat(slopes, names=["set-up"]),
        "Chang & Tan's set-ups: regret, and its slope against ln t from a tenth of the horizon on",
    )
    with study.figure("arms", 1, 1, panel=(7.0, 4.0)) as (ax,):
        rt.plot_arms(five_characters(), TASTES[0], ax=ax)


def find_each_arm(study: Study, ax: Axes) -> None:
    bandit, horizon = five_characters(), study.size(5000, quick=100)
    policies = {repr(risk): rt.ThompsonSampling(risk, MODEL) for risk in TASTES}
    result = study.simulate(
        "tastes",
        bandit,
        policies,
        rt.Mean(),
        horizon=horizon,
        runs=study.size(50, quick=2),
        checkpoints=[horizon // 2, horizon],
    )
    late_pulls = result["pulls"].diff("t").squeeze("t", drop=True)
    shares = (late_pulls / late_pulls.sum("arm")).mean("run").to_pandas()
    rho = pd.DataFrame(
        [[risk(arm) for arm in bandit.arms] for risk in TASTES], shares.index, shares.columns
    )
    best = rho.idxmax(axis="columns")
    found = late_pulls.idxmax("arm") == xr.DataArray(best.to_numpy(str), dims="policy")
    study.table("true_rho", rho, "The true ρ of each arm")
    study.table(
        "shares",
        shares.assign(**{"best arm": best, "runs that favour it": found.mean("run").to_numpy()}),
        "Thompson sampling's share of pulls in the second half",
    )

    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1.2, aspect="auto")
    for (row, column), share in np.ndenumerate(shares):
        label = f"{share:.0%}" + "\nbest" * (shares.columns[column] == best.iloc[row])
        colour = "white" if share > 0.6 else "black"
        ax.text(column, row, label, ha="center", va="center", color=colour, fontsize="small")
    ax.set_xticks(range(len(bandit.labels)), [name.replace(" ", "\n") for name in bandit.labels])
    ax.set_yticks(range(len(TASTES)), [type(risk).__name__ for risk in TASTES])
    ax.tick_params(length=0, labelsize="small")
    ax.set_title("Thompson's pulls in the second half", fontsize="medium")


def against_rho_lcb(study: Study, name: str, ax: Axes) -> pd.DataFrame:
    risk = CHANG_AND_TAN[name]
    bandit = rt.Bandit({f"Beta({a}, {b})": stats.beta(a, b) for a, b in [(1, 3), (3, 3), (3, 1)]})
    policies = {
        "Thompson": rt.ThompsonSampling(risk, MODEL),
        RIVAL: RhoLCB(risk, sigma=0.5, lipschitz=LIPSCHITZ),
    }
    horizon, runs = study.size((5000, 50), quick=(100, 2))
    result = study.simulate(name, bandit, policies, risk, horizon=horizon, runs=runs)
    constant = rt.lower_bound(bandit, risk)
    rt.plot_regret(result, ax=ax, logx=True, logy=True, lower_bound=constant)
    ax.set(ylabel="Regret", xlim=(2, horizon), ylim=(0.3, None))
    ax.set_title(repr(risk).replace(" + ", "\n+ "), fontsize="medium")

    late = result["regret"].sel(t=slice(horizon // 10, None))
    slopes = (late.isel(t=-1) - late.isel(t=0)) / np.log(horizon / late["t"][0].item())
    return rt.compare(result)[["regret", "se"]].assign(
        slope=slopes.mean("run").to_series(),
        slope_se=slopes.std("run", ddof=1).to_series() / np.sqrt(runs),
        lower_bound_slope=constant,
    )


if __name__ == "__main__":
    main()
