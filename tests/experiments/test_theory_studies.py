"""The two studies that set measured regret beside a theorem."""

import pytest


def test_risk_functionals(run_quickly):
    output = run_quickly("risk_functionals")
    assert output.figures() == {"risk_functionals", "arms"}

    rho, shares = output.table("true_rho"), output.table("shares")
    assert list(shares["best arm"]) == list(rho.idxmax(axis="columns"))
    assert shares["best arm"].is_unique
    assert list(shares[rho.columns].sum(axis="columns")) == pytest.approx([1] * len(rho))

    for _, setup in output.table("chang_and_tan", levels=2).groupby("set-up"):
        regret = setup["regret"].droplevel("set-up")
        assert regret.idxmin() == "Thompson"
        assert "outside its theorem" in regret.idxmax()
        assert (setup["lower_bound_slope"] > 0).all()


def test_ucb_bound(run_quickly):
    output = run_quickly("ucb_bound")
    assert output.figures() == {"ucb_bound"}

    ucb = output.table("ucb")
    assert (ucb["UCB, each arm's σ"] < ucb["bound"]).all()

    # A budget that fills the horizon plays each arm 25 times, and the gaps sum to 1.5.
    assert output.table("commit").loc["pulls=25", "regret"] == pytest.approx(25 * 1.5)

    regret = output.table("rho_lcb")["regret"]
    assert regret["ρ-LCB as published"] == pytest.approx(regret["Every arm in turn"], rel=0.1)
    assert regret["ρ-LCB as published"] < regret["Bound"]
    best_scale = output.table("tuning")["regret"].idxmin()
    assert f"Tuned, scale {best_scale:g} (outside the theorem)" in regret
