"""ε-greedy and the two policies with phases."""

import math

import numpy as np
import pytest
from scipy import stats

import baselines as bl
import riskts as rt


def final_pulls(arms, policy, horizon, runs=1):
    result = rt.simulate(
        rt.Bandit(arms), {"p": policy}, rt.Mean(), horizon=horizon, runs=runs, rng=0
    )
    return result.pulls.values[0, :, -1]


def constants(*values):
    return [rt.Discrete([value]) for value in values]


@pytest.mark.parametrize("decay", [1, 0.99])
def test_epsilon_greedy_explores_at_its_rate(decay):
    pulls = final_pulls(constants(0, 1), bl.EpsilonGreedy(rt.CVaR(0.5), 0.4, decay), 300, runs=200)
    chances = 0.4 * decay ** np.arange(3, 301) / 2
    error = math.sqrt((chances * (1 - chances)).sum() / 200)
    assert pulls[:, 0].mean() == pytest.approx(1 + chances.sum(), abs=4 * error)


@pytest.mark.parametrize("risk", [rt.Mean(), rt.CVaR(0.5), rt.MeanVariance(1)], ids=repr)
def test_explore_then_commit_ranks_on_the_first_rewards_for_good(risk):
    learner, rng = bl.ExploreThenCommit(risk, 2).start(2, None), np.random.default_rng(0)
    learner.update_many([0, 0, 0, 0, 1], [5, 5, -99, -99, 4])
    assert learner.select(rng) == 1
    learner.update_many([1, 1], [4, 99])
    assert learner.select_batch(rng, 5) == [0] * 5
    assert learner.select_batch(rng, 2, [1]) == [1, 1]


def test_forced_pulls_count_pending_picks():
    learner = bl.ExploreThenCommit(rt.Mean(), 5).start(2, None)
    learner.update(0, 1)
    assert np.bincount(learner.select_batch(np.random.default_rng(0), 9)).tolist() == [4, 5]


@pytest.mark.parametrize(
    ("policy", "odd_one_out"),
    [(bl.ExploreThenCommit(rt.Mean(), 3), np.argmax), (bl.SuccessiveRejects(rt.Mean()), np.argmin)],
)
def test_ties_fall_at_random_and_then_stand(policy, odd_one_out):
    pulls = final_pulls(constants(1, 1, 1), policy, 100, runs=300)
    assert len(np.unique(np.sort(pulls), axis=0)) == 1
    assert stats.chisquare(np.bincount(odd_one_out(pulls, axis=1), minlength=3)).pvalue > 1e-3


def test_successive_rejects_follows_its_schedule():
    # ℓ = 19/12, so the phases end at ⌈996/(ℓ·4)⌉ = 158, ⌈996/(ℓ·3)⌉ = 210 and ⌈996/(ℓ·2)⌉ = 315.
    pulls = final_pulls(constants(2, 0, 3, 1), bl.SuccessiveRejects(rt.CVaR(0.5)), 1000)
    assert pulls.tolist() == [[315, 158, 317, 210]]


def test_successive_rejects_never_takes_an_arm_back():
    learner, rng = bl.SuccessiveRejects(rt.Mean()).start(3, 11), np.random.default_rng(0)
    learner.update_many([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 2, 2])
    learner.update_many([0, 1, 2], [99, 0, -9])
    assert learner.select_batch(rng, 3) == [1, 1, 1]
    assert learner.select_batch(rng, 2, [0, 2]) == [2, 2]


@pytest.mark.parametrize(
    "policy",
    [
        bl.EpsilonGreedy(rt.Mean()),
        bl.ExploreThenCommit(rt.Mean(), 3),
        bl.SuccessiveRejects(rt.Mean()),
    ],
    ids=repr,
)
def test_they_have_no_scores(policy):
    with pytest.raises(TypeError, match="no index"):
        policy.start(2, 10).scores(np.random.default_rng(0))
