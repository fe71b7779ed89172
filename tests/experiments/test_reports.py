"""The studies of the nonparametric model's reports and of its missing bound."""


def test_coverage(run_quickly):
    output = run_quickly("coverage")
    assert output.figures() == {"coverage"}
    table = output.table("coverage", levels=5)
    widths = table["width"].sort_index().xs(("fixed", "CVaR(0.1)"))
    assert (widths["summary"] > widths["optimistic"]).all()
    assert (table["sure_with_no_caution"] <= table["sure"]).all()


def test_no_bound(run_quickly):
    regret = run_quickly("no_bound").table("lognormal", levels=2)["regret"]
    assert 0 < regret["mean", 10] < regret["mean", 100] < 10 * regret["mean", 10]
