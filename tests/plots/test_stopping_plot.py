import pytest

import riskts as rt
from experiments.problems import bernoulli


def simulate(stop):
    policies = {name: rt.ThompsonSampling(rt.Mean(), rt.BetaModel()) for name in ("$a$", "b")}
    return rt.simulate(
        bernoulli([0.2, 0.8]), policies, rt.Mean(), horizon=40, runs=4, rng=0, stop=stop
    )


def test_the_curve_is_the_share_that_has_stopped():
    result = simulate(rt.StoppingRule(rt.Mean()))
    result["stopped_at"][0], result["stopped"][0] = [10, 30, 30, 40], [True, True, True, False]
    result["recommended"][0] = [1, 0, 1, 1]
    for part in (result, result.sel(policy="$a$")):
        ax = rt.plot_stopping(part)
        assert ax.lines[0].get_xydata().tolist() == [[0, 0], [10, 0.25], [30, 0.75], [40, 0.75]]
        text = ax.get_legend().get_texts()[0]
        assert text.get_text() == "$a$\nover 28 ± 6 rounds\n25.0% ± 25.0% wrong"
        assert not text.get_parse_math()


def test_pulls_are_shares_of_the_rounds_that_each_run_played():
    result = simulate(rt.StoppingRule(rt.Mean()))
    result["stopped_at"][0] = [10, 20, 40, 40]
    result["pulls"][0, :, -1] = [[5, 5], [5, 15], [10, 30], [0, 40]]
    for part in (result, result.sel(policy="$a$")):
        ax = rt.plot_pulls(part)
        assert [bars[0].get_width() for bars in ax.containers] == [0.25, 0.75]
        assert ax.get_xlabel() == "Mean share of pulls in at most 40 rounds"


def test_a_fixed_budget_shows_the_errors():
    result = simulate(rt.StoppingRule(rt.Mean(), delta=0))
    result["recommended"][:] = [[0, 0, 1, 1], [1, 1, 1, 1]]
    ax = rt.plot_stopping(result)
    assert ax.collections[1].get_offsets().tolist() == [[0.5, 0], [0, 1]]
    assert ax.get_xlabel() == "Wrong recommendations after 40 rounds"


def test_it_needs_a_rule():
    with pytest.raises(ValueError, match="stop=rule"):
        rt.plot_stopping(simulate(None))
    with pytest.raises(TypeError, match="Dataset"):
        rt.plot_stopping(None)
