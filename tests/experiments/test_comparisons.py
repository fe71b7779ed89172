"""The two studies that set Thompson sampling against its rivals."""

import pytest


def test_bayes_vs_ucb(run_quickly):
    output = run_quickly("bayes_vs_ucb")
    assert output.figures() == {"bayes_vs_ucb"}
    regret = output.table("regret", levels=3)["regret"].sort_index()
    for rewards in ("Bernoulli", "finite", "continuous"):
        for risk, ucb in (("Mean()", "UCB"), ("CVaR(alpha=0.25)", "CVaR-UCB")):
            assert 0 < regret[rewards, risk, "Thompson"] < regret[rewards, risk, ucb]
    for rewards in ("finite", "continuous"):
        by_mean, by_cvar = (output.result(f"{rewards}_{goal}")["rho"] for goal in ("mean", "cvar"))
        assert by_mean.idxmax() != by_cvar.idxmax()


def test_cvar_bandits(run_quickly):
    output = run_quickly("cvar_bandits")
    assert "reconstruction" in output.printed
    assert output.figures() == {
        "cvar_bandits",
        "epsilon_greedy",
        "one_good_arm",
        "proxy_regret",
        "optimism",
        "bounds",
    }

    regret = output.table("regret", levels=2)["regret"].unstack()
    assert regret.shape == (3, 6)
    # One cell of the grid is the race's ε-greedy, and meets the same rewards.
    cell = output.table("epsilon_greedy", levels=2)["1.0"].xs(0.1, level="epsilon")
    assert cell.to_dict() == pytest.approx(regret["ε-greedy"].to_dict())

    by_arms = output.table("one_good_arm")
    assert (by_arms.loc[12] > by_arms.loc[4]).all()

    # CVaR is convex in the mixture, so its proxy regret is at least the regret a round.
    horizon = int(output.result("easy_0.25")["t"][-1])
    assert (output.table("proxy_regret").T - regret / horizon > 0).all(axis=None)

    bounds = output.table("bounds")
    assert (bounds["CVaR-UCB"] < bounds[["gaps bound", "worst-case bound"]].min(axis=1)).all()
