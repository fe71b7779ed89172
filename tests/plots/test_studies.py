"""Plots of random instances, and of a study shown in several panels."""

import numpy as np
import pytest

import riskts as rt
from baselines import ExploreThenCommit


def constants(*rewards):
    return rt.Bandit([rt.Discrete([reward]) for reward in rewards])


def shares(ax):
    names = [text.get_text() for text in ax.get_legend().get_texts()]
    return dict(zip(names, [bars[0].get_width() for bars in ax.containers], strict=True))


def test_the_arms_of_random_instances_go_by_rank():
    bandits = [constants(3, 2, 1), constants(1, 3, 2), constants(2, 1, 3)]
    policies = {"p": ExploreThenCommit(rt.Mean(), 10)}
    result = rt.simulate(bandits, policies, rt.Mean(), horizon=100, runs=1, rng=0)
    assert shares(rt.plot_pulls(result)) == pytest.approx({"1 (best)": 0.8, "2": 0.1, "3": 0.1})
    by_label = shares(rt.plot_pulls(result, arms=[0, 1, 2]))
    assert by_label == pytest.approx(dict.fromkeys("012", 1 / 3))
    one = shares(rt.plot_pulls(result.isel(instance=1)))
    assert one == pytest.approx({"0": 0.1, "1 (best)": 0.8, "2": 0.1})


@pytest.mark.parametrize("plot", [rt.plot_regret, rt.plot_stopping])
def test_a_policy_keeps_its_look_in_a_selection(plot, tmp_path):
    policies = {name: rt.ThompsonSampling(rt.Mean(), rt.BetaModel()) for name in "zyx"}
    options = {"horizon": 200, "runs": 2, "stop": rt.StoppingRule(rt.Mean(), bounds=(0, 1))}
    result = rt.simulate(constants(0, 1), policies, rt.Mean(), rng=0, **options)
    assert np.any(result.stopped)
    rt.save(result, tmp_path / "result.nc")

    def looks(part):
        lines = plot(part).lines
        return {line.get_label()[0]: (line.get_color(), line.get_linestyle()) for line in lines}

    whole = looks(result)
    assert len(set(whole.values())) == 3
    assert looks(result.sel(policy=["x", "y"])) == {name: whole[name] for name in "xy"}
    assert looks(rt.load(tmp_path / "result.nc").sel(policy="x")) == {"x": whole["x"]}
