import numpy as np
import pytest
import ville
from scipy import stats

import riskts as rt

RISKS = [rt.Mean(), rt.CVaR(0.25), rt.VaR(0.25), rt.ProbabilityAtLeast(0.5), rt.Wang(0.5)]


@pytest.mark.parametrize("risk", RISKS, ids=repr)
@pytest.mark.parametrize(
    "arm", [stats.beta(0.7, 2), rt.Discrete([0, 0.5, 1], [0.05, 0.2, 0.75])], ids=["beta", "grades"]
)
def test_it_covers_at_every_n_at_once(risk, arm):
    # A δ this large is missed often by an interval for one n: see the next test.
    delta, runs, truth = 0.4, 25, risk(arm)
    sampler = rt.Bandit([arm]).arms[0]
    looks = np.unique(np.geomspace(1, 1000, 14).astype(int))
    missed = 0
    for run in range(runs):
        rewards = sampler.sample(1000, np.random.default_rng(run))
        ends = np.array([rt.confidence_sequence(risk, rewards[:n], (0, 1), delta) for n in looks])
        missed += not (ends[:, 0].max() <= truth <= ends[:, 1].min())
    assert missed / runs <= delta


def test_an_interval_for_one_n_would_fail_that_test():
    rewards = stats.beta(0.7, 2).rvs((40, 1000), random_state=0)
    looks = np.unique(np.geomspace(1, 1000, 14).astype(int))
    z = (rewards - 0.7 / 2.7).cumsum(axis=1)[:, looks - 1] / stats.beta(0.7, 2).std() / looks**0.5
    assert (np.abs(z) > stats.norm.isf(0.2)).any(axis=1).mean() > 0.8


def test_the_mean_is_about_as_tight_as_villes():
    rewards = np.random.default_rng(0).beta(10, 30, 1000)
    theirs = ville.BettingCS(bounds=(0, 1), alpha=0.05).fit(rewards).interval()
    assert np.ptp(rt.confidence_sequence(rt.Mean(), rewards, (0, 1))) <= 1.25 * np.ptp(theirs)


@pytest.mark.parametrize("risk", RISKS, ids=repr)
def test_it_closes_in_and_ignores_order(risk):
    rewards = stats.beta(2, 2).rvs(200_000, random_state=1)
    low, high = rt.confidence_sequence(risk, rewards, (0, 1))
    assert low < risk(stats.beta(2, 2)) < high < low + 0.02
    assert rt.confidence_sequence(risk, np.sort(rewards), (0, 1)) == (low, high)


@pytest.mark.parametrize("risk", RISKS[:3], ids=repr)
def test_it_moves_with_the_units(risk):
    rewards = stats.beta(2, 2).rvs(500, random_state=2)
    ends = np.array(rt.confidence_sequence(risk, rewards, (0, 1)))
    moved = rt.confidence_sequence(risk, 1e6 + 50 * rewards, (1e6, 1e6 + 50))
    np.testing.assert_allclose(moved, 1e6 + 50 * ends, rtol=0, atol=1e-3)


def test_a_quantile_of_grades_is_pinned_to_one():
    assert rt.confidence_sequence(rt.VaR(0.5), [-1, 0, 0, 0, 1] * 100, (-2, 2)) == (0, 0)


def test_no_rewards_leave_all_that_is_possible():
    assert rt.confidence_sequence(rt.CVaR(0.1), [], (2, 7)) == (2, 7)
    assert rt.confidence_sequence(rt.ProbabilityAtLeast(3), [], (2, 7)) == (0, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((rt.Mean(), [0.5, 1.5], (0, 1)), r"rewards\[1\] is 1.5, but .* bounds=\(0, 1\)"),
        ((rt.MeanVariance(1), [0.5], (0, 1)), "must be monotone"),
        ((rt.Mean(), [0.5], (1, 0)), "low < high"),
        ((rt.Mean(), [0.5], (-1e308, 1e308)), "finite distance"),
        ((rt.Mean(), [[0.5], [0.2]], (0, 1)), "one column"),
        ((rt.Mean(), [0.5], (0, 1), 0), "delta"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        rt.confidence_sequence(*arguments)
