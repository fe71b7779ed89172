"""Selecting: the law of the picks, batches, suspended arms and index policies."""

import math

import numpy as np
import pytest
from scipy import stats

import riskts as rt
from baselines import UCB, CVaRUCB, EpsilonGreedy, ExploreThenCommit

BETA = rt.ThompsonSampling(rt.Mean(), rt.BetaModel())
NONPARAMETRIC = rt.ThompsonSampling(rt.CVaR(0.25), rt.NonparametricModel(1))
COINS = rt.Bandit({"A": stats.bernoulli(0.6), "B": stats.bernoulli(0.8), "C": stats.bernoulli(0.7)})


class Fixed:
    """A plain-Python policy that is its own learner."""

    def __init__(self, position):
        self.position = position

    def start(self, n_arms, horizon):
        return self

    def select(self, rng):
        return self.position

    def update(self, arm, reward):
        pass


@pytest.mark.parametrize("policy", [BETA, NONPARAMETRIC, UCB(0.5)], ids=repr)
def test_an_agent_fed_a_simulations_rewards_plays_with_its_law(policy):
    runs, horizon = 300, 40
    result = rt.simulate(
        COINS, {"it": policy}, rt.Mean(), horizon=horizon, runs=runs, rng=0, trace=True, n_jobs=1
    ).isel(policy=0)
    # Given the same past, the agent's pick and the simulation's have one law, so the differences
    # of their indicators form a martingale.
    differences = np.zeros((runs, 3))
    for run, (actions, rewards) in enumerate(
        zip(result.action.values, result.reward.values, strict=True)
    ):
        agent = rt.Agent(policy, range(3), rng=run, horizon=horizon)
        for action, reward in zip(actions.tolist(), rewards.tolist(), strict=True):
            differences[run, agent.select()] += 1
            differences[run, action] -= 1
            agent.update(action, reward)
    errors = differences.std(axis=0) / math.sqrt(runs)
    assert (abs(differences.mean(axis=0)) <= 4 * errors).all()
    assert errors.max() < 0.25  # so a shift of one pick in 40 would show


def test_select_gives_a_label_and_a_batch_gives_a_list():
    agent = rt.Agent(BETA, np.array([10, 20]), rng=0)
    assert type(agent.select()) is int
    assert agent.select(among=[20]) == 20
    assert agent.select(1, among={10}) == [10]
    assert agent.select(0) == []
    assert set(agent.select(50)) == {10, 20}


def test_suspended_arms_are_never_picked_and_the_rest_compete_as_usual():
    agent = rt.Agent(BETA, ["A", "B", "C"], rng=0)
    agent.update(["B"] * 50 + ["A"], [1] * 51)
    picks = agent.select(4000, among=["C", "A", "C"])
    assert set(picks) == {"A", "C"}
    # P(Beta(2, 1) > Beta(1, 1)) = 2/3.
    assert picks.count("A") / 4000 == pytest.approx(2 / 3, abs=4 * math.sqrt(2 / 9 / 4000))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"n": -1}, ValueError, "at least 0"),
        ({"n": 2.5}, TypeError, "integer"),
        ({"n": 10**12}, ValueError, "at most"),
        ({"among": "A"}, TypeError, r"among=\['A'\]"),
        ({"among": []}, ValueError, "at least one"),
        ({"among": ["A", "Z"]}, ValueError, "unknown arm 'Z' in among"),
    ],
)
def test_a_bad_select_is_refused_and_draws_nothing(arguments, error, message):
    agent, twin = (rt.Agent(BETA, ["A", "B"], rng=0) for _ in range(2))
    with pytest.raises(error, match=message):
        agent.select(**arguments)
    assert agent.select(40) == twin.select(40)


@pytest.mark.parametrize("policy", [BETA, NONPARAMETRIC, UCB(0.5), CVaRUCB(0.25, (0, 1))], ids=repr)
def test_a_batch_on_an_empty_history(policy):
    picks = rt.Agent(policy, ["A", "B", "C"], rng=0).select(9)
    assert len(picks) == 9
    if isinstance(policy, rt.IndexPolicy):
        assert sorted(picks) == list("AAABBBCCC")


@pytest.mark.parametrize("untried", [["new"], ["new", "newer"]])
def test_a_batch_that_untried_arms_take_points_to_among(untried):
    agent = rt.Agent(NONPARAMETRIC, ["old", *untried], rng=0)
    agent.update("old", [0.2, 0.5, 0.9])
    with pytest.warns(UserWarning, match="among=") as caught:
        assert set(agent.select(20)) == set(untried)
    assert caught[0].filename == __file__
    # The caller's own choice, one pick, and an arm that has since been tried need no warning.
    agent.select(20, among=untried)
    agent.select(1)
    agent.update(untried, [1.0] * len(untried))
    assert set(agent.select(20)) == set(untried)


def test_indices_follow_t_for_an_arm_that_is_not_played():
    agent = rt.Agent(UCB(0.5), ["A", "B", "C"])
    agent.update("A", 0.3)
    for _ in range(100):
        agent.update("B", 0.6)
    width = math.sqrt(2 * 0.25 * math.log(102**2))
    scores = agent.scores()
    assert list(scores.index) == ["A", "B", "C"]
    assert scores.tolist() == pytest.approx([0.3 + width, 0.6 + width / 10, math.inf])


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        (UCB(0.5), [0.9043145341, 0.8393070212]),
        (CVaRUCB(0.25, (0, 1)), [0.5345255661, 0.489542931]),
    ],
    ids=["UCB", "CVaRUCB"],
)
def test_indices_match_the_formula_in_any_order(policy, expected):
    arms = np.array(["A"] * 40 + ["B"] * 60)
    rewards = np.r_[0.05 + 0.9 * (7 * np.arange(40) % 40) / 40, [0.5, 0.55, 0.45, 0.6, 0.4] * 12]
    for order in (np.arange(100), np.random.default_rng(0).permutation(100)):
        agent = rt.Agent(policy, ["A", "B"], horizon=1000)
        agent.update(arms[order], rewards[order])
        assert agent.scores().tolist() == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("policy", [EpsilonGreedy(rt.Mean()), ExploreThenCommit(rt.Mean(), 2)])
def test_a_policy_with_no_index_has_no_scores(policy):
    with pytest.raises((TypeError, ValueError), match="scores"):
        rt.Agent(policy, ["A", "B"]).scores()


def test_only_select_advances_the_stream_even_if_reports_are_handed_it():
    stream = np.random.default_rng(0)
    agent, twin = rt.Agent(BETA, ["A", "B"], rng=stream), rt.Agent(BETA, ["A", "B"], rng=0)
    for report in (agent.scores, agent.prob_best, agent.summary, agent.posterior):
        report()
        report(rng=stream)
    assert agent.scores(rng=1).equals(agent.scores(rng=1))
    assert agent.select(60) == twin.select(60)


@pytest.mark.parametrize("policy", [BETA, NONPARAMETRIC, UCB(0.5)], ids=repr)
@pytest.mark.parametrize(("arms", "horizon"), [(["only"], None), (list("ABCDE"), 2)])
def test_one_arm_a_short_horizon_and_constant_arms_all_run(policy, arms, horizon):
    agent = rt.Agent(policy, arms, rng=0, horizon=horizon)
    for _ in range(12):
        agent.update(agent.select(), 1)
    assert len(agent.history) == 12


def test_a_users_policy_plays_and_its_mistakes_are_named():
    agent = rt.Agent(Fixed(1), ["A", "B"])
    assert (agent.select(), agent.select(3)) == ("B", ["B"] * 3)
    with pytest.raises((TypeError, ValueError), match="among"):
        agent.select(3, among=["A"])
    with pytest.raises(TypeError, match="only a Thompson policy"):
        agent.summary()
    for position in (2, -1):
        with pytest.raises(ValueError, match="Fixed"):
            rt.Agent(Fixed(position), ["A", "B"]).select()
