"""What Thompson sampling pays for not being told the best possible reward.

On Beta arms, `NonparametricModel()` meets the same model with the true bound. On lognormal arms
there is no bound, and regret of order ln T would gain as much from each tenfold of the rounds.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats

import riskts as rt
from experiments.study import SEED, Study

RISKS = {"mean": rt.Mean(), "CVaR(0.1)": rt.CVaR(0.1)}


def main(argv: Sequence[str] | None = None) -> None:
    study = Study.from_command_line("no_bound", __doc__, argv)
    problems, runs, tenfolds = study.size((300, 100, 5), quick=(3, 2, 2))
    shapes = np.random.default_rng(SEED).uniform(1, 9, (problems, 5, 2))
    betas = [rt.Bandit([stats.beta(a, b) for a, b in arms]) for arms in shapes]
    lognormals = rt.Bandit([stats.lognorm(0.5, scale=np.exp(mu)) for mu in (0, 0.2, 0.4, 0.6)])
    rounds = [10**power for power in range(1, tenfolds + 1)]

    bounded, unbounded = {}, {}
    for place, (name, risk) in enumerate(RISKS.items()):
        policies = {
            "no bound": rt.ThompsonSampling(risk, rt.NonparametricModel()),
            "true bound": rt.ThompsonSampling(risk, rt.NonparametricModel(upper=1)),
        }
        horizon = study.size(5000, quick=100)
        result = study.simulate(f"beta_{place}", betas, policies, risk, horizon=horizon, runs=1)
        bounded[name] = rt.compare(result, "true bound")[["regret", "se", "q95"]]
        del policies["true bound"]
        options = {"horizon": rounds[-1], "runs": runs, "checkpoints": rounds}
        result = study.simulate(f"lognormal_{place}", lognormals, policies, risk, **options)
        regret = result["regret"].isel(policy=0).to_pandas()
        unbounded[name] = pd.DataFrame({"regret": regret.mean(), "se": regret.sem()})
    study.table("beta", pd.concat(bounded), f"Regret on {problems} sets of five Beta arms")
    study.table("lognormal", pd.concat(unbounded), "Regret on four lognormal arms, by round")


if __name__ == "__main__":
    main()
