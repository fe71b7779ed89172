"""Chances, and decisions on record, of an agent in memory."""

import copy
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import riskts as rt

THOMPSON = rt.ThompsonSampling(rt.Mean(), rt.BetaModel())
TAIL = rt.ThompsonSampling(rt.CVaR(0.5), rt.NonparametricModel(upper=1))


class Greedy:
    """A user's deterministic policy, which cannot suspend arms."""

    def start(self, n_arms, horizon):
        self.totals = np.zeros(n_arms)
        return copy.copy(self)

    def select(self, rng):
        return int(self.totals.argmax())

    def update(self, arm, reward):
        self.totals[arm] += reward


def agent_after(wins, n=20, policy=THOMPSON):
    arms = list("ABCDEFG"[: len(wins)])
    agent = rt.Agent(policy, arms, rng=0)
    agent.update(arms * 2, np.repeat([1, 0], len(arms)), count=[*wins, *(n - np.array(wins))])
    return agent


def state_of(agent):
    return agent.arms, agent.history.to_dict("list"), agent.decisions.to_csv()


def test_the_chances_are_those_of_being_best_with_the_floor_under_them():
    grid = (np.arange(10_000) + 0.5) / 10_000
    best = (stats.beta(13, 9).pdf(grid) * stats.beta(11, 11).cdf(grid)).mean()
    agent, error = agent_after([12, 10]), np.sqrt(best * (1 - best) / 4000)
    plain = agent.allocation()
    assert plain["A"] == pytest.approx(best, abs=4 * error)
    pd.testing.assert_series_equal(agent.allocation(floor=0.2), 0.2 + 0.6 * plain)
    assert agent.allocation(floor=0.5).tolist() == [0.5, 0.5]


def test_picks_follow_the_recorded_chances_while_the_agent_learns():
    agent, rng = rt.Agent(THOMPSON, range(3), rng=0), np.random.default_rng(1)
    for _ in range(6000):
        decision = agent.decide(floor=0.05)
        agent.resolve(decision.id, rng.random() < (0.3, 0.45, 0.5)[decision.arm])
    log = agent.decisions
    assert log["probability"].min() == 0.05
    for arm in agent.arms:
        # If the chances are true, each weight has mean 1 whatever came before.
        weights = (log["arm"] == arm) / log["probability"]
        assert weights.mean() == pytest.approx(1, abs=4 * weights.sem())


def test_allocation_among_gives_the_chances_that_decide_uses():
    agent = agent_after([6, 5, 20])
    chances = agent.allocation(among=["A", "B"], floor=0.1)
    assert chances["C"] == 0
    assert 0.5 < chances["A"] < 0.7
    picks = pd.DataFrame(agent.decide(among=["B", "A"], floor=0.1, n=10_000))
    assert picks["probability"].tolist() == chances[picks["arm"]].tolist()
    assert (picks["arm"] == "A").mean() == pytest.approx(chances["A"], abs=4 * 0.005)


@pytest.mark.parametrize("policy", [TAIL, Greedy(), rt.Windowed(Greedy(), 1000)])
def test_a_new_arm_gets_an_even_share_until_its_first_reward(policy):
    agent = rt.Agent(policy, list("ABCD"), rng=0)
    agent.update(list("ABCD") * 5, np.linspace(0, 1, 20))
    agent.add_arm("new")
    picks = pd.DataFrame([agent.decide() for _ in range(500)])
    new = picks[picks["arm"] == "new"]
    assert set(new["probability"]) == {0.2}
    assert len(new) == pytest.approx(100, abs=4 * np.sqrt(500 * 0.2 * 0.8))


def test_a_deterministic_policy_with_a_floor_gives_usable_chances():
    chances = agent_after([5, 15, 7], policy=Greedy()).allocation(floor=0.1)
    assert chances.tolist() == pytest.approx([0.1, 0.8, 0.1])


def test_a_restart_moves_the_chances_at_once():
    agent, rng = rt.Agent(rt.Restarting(TAIL), ["A", "B"]), np.random.default_rng(0)
    agent.update(["A", "B"] * 1000, np.tile([0.5, 0], 1000) + rng.random(2000) / 2)
    assert agent.allocation()["A"] > 0.9
    agent.resolve([agent.decide(among=["A"]).id for _ in range(20)], -1)
    assert len(agent.restarts) == 1
    assert agent.allocation().tolist() == [0.5, 0.5]


def test_the_chances_follow_blocks():
    agent = rt.Agent(THOMPSON, ["A", "B"])
    # A is better in both blocks, and B has more of the easy one.
    agent.update(
        list("AABBAABB"),
        [1, 0] * 4,
        count=[90, 10, 630, 270, 270, 630, 10, 90],
        block=np.repeat(["easy", "hard"], 4),
    )
    assert agent.allocation()["A"] > 0.99


def test_a_resolved_decision_is_a_row_of_the_history():
    agent = rt.Agent(THOMPSON, ["A", "B"], rng=0)
    first, second, third = agent.decide(n=3)
    agent.resolve([third.id, first.id], [1, 0], block=["x", "y"], unit=[7, 8])
    assert agent.history.to_numpy().tolist() == [[third.arm, 1, "x", 7], [first.arm, 0, "y", 8]]
    log = agent.decisions
    assert list(log) == ["id", "time", "arm", "probability", "reward", "block", "unit"]
    assert log["arm"].tolist() == [first.arm, second.arm, third.arm]
    np.testing.assert_array_equal(log["reward"], [0, np.nan, 1])
    assert log["unit"].tolist() == [8, pd.NA, 7]
    assert abs(log["time"] - pd.Timestamp.now("UTC")).max() < pd.Timedelta(minutes=10)


def test_resolving_again_with_the_same_reward_does_nothing():
    agent = rt.Agent(THOMPSON, ["A", "B"], rng=0)
    agent.decide(n=2)
    agent.resolve(1, 1)
    agent.resolve(1, 1.0)
    agent.resolve([2, 1, 2], [0, 1, 0])
    assert agent.history["reward"].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda agent: agent.resolve(4, 1), ValueError, "unknown decision 4"),
        (lambda agent: agent.resolve([2, 0], [1, 1]), ValueError, "unknown decision 0"),
        (lambda agent: agent.resolve([2, 1], [1, 0]), ValueError, "1 is already resolved"),
        (lambda agent: agent.resolve([2, 2], [1, 0]), ValueError, "2 is already resolved"),
        (lambda agent: agent.resolve([2, 3], [1]), ValueError, "2 ids and 1 rewards"),
        (lambda agent: agent.resolve([2, 3], [1, 7]), ValueError, "row 1"),
        (lambda agent: agent.resolve(2, 7), ValueError, "7"),
        (lambda agent: agent.resolve(2, np.nan), ValueError, "finite"),
        (lambda agent: agent.resolve(2, 1, block="x"), ValueError, "all rows or none"),
        (lambda agent: agent.resolve("2", 1), TypeError, "must be a number"),
        (lambda agent: agent.resolve(rt.Decision(2, "A", 1), 1), TypeError, "decision.id"),
        (lambda agent: agent.decide(floor=0.51), ValueError, "from 0 to 1/2"),
        (lambda agent: agent.decide(floor=-0.1), ValueError, "from 0 to 1/2"),
        (lambda agent: agent.decide(among=["Z"]), ValueError, "unknown arm"),
        (lambda agent: agent.decide(n=-1), ValueError, "at least 0"),
    ],
)
def test_bad_input_changes_nothing(call, error, message):
    agent = rt.Agent(THOMPSON, ["A", "B"], rng=0)
    agent.decide(n=3)
    agent.resolve(1, 1)
    before = state_of(agent)
    with pytest.raises(error, match=message):
        call(agent)
    assert state_of(agent) == before
    agent.resolve(2, 0)


def test_decisions_go_with_their_rows_and_arms_and_ids_are_never_used_again():
    agent = rt.Agent(THOMPSON, ["A", "B", "C"], rng=0)
    for arm in "BABCA":
        agent.decide(among=[arm])
    agent.resolve([1, 2, 3], [1, 1, 0])
    agent.forget(keep=2)
    agent.remove_arm("A")
    assert agent.decisions[["id", "arm", "reward"]].fillna(-1).to_numpy().tolist() == [
        [3, "B", 0],
        [4, "C", -1],
    ]
    with pytest.warns(UserWarning, match="dropped decision 5"):
        agent.resolve([5, 4], [1, 1])
    assert agent.history.to_numpy().tolist() == [["B", 0], ["C", 1]]
    assert agent.decide().id == 6


def test_snapshots_and_copies_keep_the_decisions_and_go_on_alike(tmp_path):
    agent = agent_after([12, 10])
    agent.decide(n=5)
    agent.resolve([4, 2], [1, 0])
    agent.save(tmp_path / "agent.nc")
    twins = [rt.Agent.load(tmp_path / "agent.nc", THOMPSON), pickle.loads(pickle.dumps(agent))]
    assert [state_of(twin) for twin in twins] == [state_of(agent)] * 2
    assert [twin.decide(n=20) for twin in twins] == [agent.decide(n=20)] * 2


def test_a_snapshot_whose_decisions_are_all_dropped_keeps_their_count(tmp_path):
    agent = rt.Agent(THOMPSON, ["A"])
    agent.resolve(agent.decide().id, 1)
    agent.forget(keep=0)
    agent.save(tmp_path / "agent.nc")
    assert rt.Agent.load(tmp_path / "agent.nc", THOMPSON).decide().id == 2


@pytest.mark.parametrize(
    ("column", "values", "message"),
    [
        ("probability", [0.5, 0, 1, 1], r"probability must be in \(0, 1\]"),
        ("probability", [0.5, 1.01, 1, 1], r"probability must be in \(0, 1\]"),
        ("id", [2, 2, 3, 4], "must ascend"),
        ("row", [9, -1, -1, -1], "must be a step"),
        ("action", [1, 1, 1, 1], "the arm of its step"),
    ],
)
def test_a_snapshot_with_impossible_decisions_is_refused(column, values, message, tmp_path):
    dataset = xr.load_dataset(Path(__file__).parents[1] / "data" / "agent-v2-decisions.nc")
    dataset.assign({f"decision_{column}": ("decision", values)}).to_netcdf(tmp_path / "agent.nc")
    with pytest.raises(ValueError, match=message):
        rt.Agent.load(tmp_path / "agent.nc", THOMPSON)
