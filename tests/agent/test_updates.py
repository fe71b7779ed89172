"""Changing an agent: rows in every form, all or nothing, new arms, forgetting and threads."""

import itertools
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import riskts as rt
from baselines import UCB

BETA = rt.ThompsonSampling(rt.Mean(), rt.BetaModel())
NONPARAMETRIC = rt.ThompsonSampling(rt.CVaR(0.25), rt.NonparametricModel(1))


class Tally:
    """A policy whose pick betrays how many rewards its learner took. It fails on 13."""

    def __init__(self, failure=RuntimeError):
        self.failure, self.taken = failure, 0

    def start(self, n_arms, horizon):
        return Tally(self.failure)

    def select(self, rng):
        return self.taken

    def update(self, arm, reward):
        self.taken += 1
        if reward == 13:
            raise self.failure


def rows_of(agent):
    return list(agent.history.itertuples(index=False, name=None))


@pytest.mark.parametrize(
    "column",
    [
        list,
        tuple,
        iter,
        np.array,
        pd.array,
        pd.Categorical,
        lambda x: np.array(x, object),
        lambda x: np.repeat(x, 2)[::2],
        lambda x: pd.Series(x, index=[7, 3, 5]),
    ],
)
def test_columns_of_any_kind(column):
    agent = rt.Agent(BETA, ["A", "B"])
    agent.update(column(["B", "A", "B"]), column([True, False, True]))
    agent.update("A", column([1, 0, 0]))
    assert rows_of(agent) == [("B", 1), ("A", 0), ("B", 1), ("A", 1), ("A", 0), ("A", 0)]
    assert agent.history["reward"].dtype == np.float64


@pytest.mark.parametrize(
    "reward", [1, 1.0, Decimal(1), True, np.True_, np.float16(1), np.int8(1), np.array(1)]
)
@pytest.mark.parametrize("arm", [5, np.int64(5), np.uint8(5), np.array(5)])
def test_single_rows_of_any_kind(arm, reward):
    agent = rt.Agent(BETA, [3, 5])
    agent.update(arm, reward)
    agent.update([], [])
    assert rows_of(agent) == [(5, 1.0)]


def test_the_history_is_a_copy_and_so_are_the_rows_given():
    agent, rewards = rt.Agent(BETA, ["A"]), np.ones(2)
    assert list(agent.history.columns) == ["arm", "reward"]
    agent.update("A", rewards)
    history = agent.history
    rewards[:], history.loc[:, "reward"] = 0, 0
    assert rows_of(agent) == [("A", 1), ("A", 1)]


@pytest.mark.parametrize(
    ("arm", "reward", "error", "message"),
    [
        ("Z", 0.5, ValueError, "unknown arm 'Z'"),
        (None, 0.5, ValueError, "unknown arm None"),
        ("A", np.nan, ValueError, "finite"),
        ("A", -np.inf, ValueError, "finite"),
        ("A", 1.5, ValueError, "1.5"),
        ("A", None, TypeError, "number"),
        ("A", "0.5", TypeError, "number"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_taken(arm, reward, error, message):
    agent, twin = (rt.Agent(NONPARAMETRIC, ["A", "B"], rng=0) for _ in range(2))
    arms, rewards = ["A", "B"] * 500, [0.1, 0.9] * 500
    arms[500], rewards[500] = arm, reward
    with pytest.raises(error, match=message) as caught:
        agent.update(arms, rewards)
    assert "row 500" in str(caught.value)
    with pytest.raises(error, match=message):
        agent.update(arm, reward)
    assert agent.history.empty
    assert agent.select(40) == twin.select(40)


@pytest.mark.parametrize(
    ("arm", "reward", "error", "message"),
    [
        (["A", "B"], [1], ValueError, "2 arms and 1 rewards"),
        (["A", "B"], 1, ValueError, "equally long"),
        ({"A", "B"}, [0, 1], TypeError, "row order"),
        ("A", pd.DataFrame({"x": [1], "y": [0]}), TypeError, "one column"),
        ("A", np.ma.array([1, 0], mask=[False, True]), TypeError, "row 1"),
        ("A", np.array([1], "m8[ns]"), TypeError, "number"),
        (1, "A", TypeError, "number"),
        ("A", 0.5, ValueError, "NonparametricModel"),
    ],
)
def test_misshapen_updates(arm, reward, error, message):
    with pytest.raises(error, match=message):
        rt.Agent(BETA, ["A", "B"]).update(arm, reward)


def test_a_reward_off_the_support_by_rounding_is_accepted():
    agent = rt.Agent(rt.ThompsonSampling(rt.Mean(), rt.DirichletModel([1, 0.3, 0])), ["A"])
    agent.update("A", 0.1 + 0.2)
    with pytest.raises(ValueError, match=r"0\.35"):
        agent.update("A", 0.35)
    assert len(agent.history) == 1


@pytest.mark.parametrize("failure", [RuntimeError, KeyboardInterrupt])
@pytest.mark.parametrize("rewards", [13, [1, 2, 13, 4]])
def test_a_learner_that_fails_half_way_takes_nothing(failure, rewards):
    agent = rt.Agent(Tally(failure), range(20))
    agent.update(0, [5, 6])
    with pytest.raises(failure):
        agent.update(0, rewards)
    assert (agent.select(), len(agent.history)) == (2, 2)
    agent.update(0, 7)
    assert (agent.select(), len(agent.history)) == (3, 3)


@pytest.mark.parametrize(
    ("change", "rows_after"),
    [
        (lambda agent: agent.update(0, 1), 65),
        (lambda agent: agent.update([0, 1], [1, 2]), 66),
        (lambda agent: agent.forget(3), 3),
    ],
    ids=["one", "many", "forget"],
)
def test_ctrl_c_at_any_line_leaves_all_or_nothing(change, rows_after):
    def interrupt(frame, event, _):
        nonlocal lines_left
        if "riskts/agent" not in frame.f_code.co_filename.replace("\\", "/"):
            return None
        lines_left -= event == "line"
        if lines_left == 0:
            raise KeyboardInterrupt
        return interrupt

    outcomes, tracer = set(), sys.gettrace()
    for line in itertools.count(1):
        agent, lines_left = rt.Agent(Tally(), range(100)), line
        agent.update(0, [1] * 64)  # full, so that the next row makes the history grow
        sys.settrace(interrupt)
        with suppress(KeyboardInterrupt):
            change(agent)
        sys.settrace(tracer)
        outcomes.add((agent.select(), len(agent.history)))
        if lines_left > 0:
            break
    assert outcomes == {(64, 64), (rows_after, rows_after)}


def test_a_new_arm_comes_last_and_untried():
    agent = rt.Agent(UCB(0.5), ["B", "C"])
    agent.update(["B", "C"], [0.1, 0.2])
    before = agent.scores().tolist()
    agent.add_arm("A")
    assert agent.arms == ("B", "C", "A")
    assert agent.scores().tolist() == [*before, np.inf]
    assert agent.select() == "A"


def test_a_new_arm_that_does_not_fit_changes_nothing():
    agent = rt.Agent(UCB([0.5, 1]), ["A", "B"])
    agent.update("A", 0.5)
    for label, policy in [("C", None), ("A", UCB(1)), (3, UCB(1)), ("C", BETA), ("C", "UCB")]:
        with pytest.raises((TypeError, ValueError)):
            agent.add_arm(label, policy)
        assert (agent.arms, agent.policy) == (("A", "B"), UCB([0.5, 1]))
    agent.add_arm("C", policy=UCB([0.5, 1, 2]))
    assert (agent.policy, rows_of(agent)) == (UCB([0.5, 1, 2]), [("A", 0.5)])


@given(
    st.lists(st.tuples(st.sampled_from("AB"), st.floats(-5, 5)), max_size=12),
    st.integers(0, 14),
    st.sampled_from([None, "A"]),
)
def test_after_forget_it_is_as_if_it_had_seen_only_the_kept_rows(rows, keep, arm):
    kept, counted = [], 0
    for row in reversed(rows):
        counts = arm in (None, row[0])
        counted += counts
        if not counts or counted <= keep:
            kept.insert(0, row)
    agent, fresh = (rt.Agent(UCB(1), ["A", "B"], rng=0) for _ in range(2))
    for each, its_rows in ((agent, rows), (fresh, kept)):
        for row in its_rows:
            each.update(*row)
    agent.forget(keep=keep, arm=arm)
    assert rows_of(agent) == kept
    assert agent.scores().equals(fresh.scores())
    assert agent.select() == fresh.select()


def test_forget_refuses_bad_arguments():
    agent = rt.Agent(BETA, ["A"])
    with pytest.raises(ValueError, match="at least 0"):
        agent.forget(-1)
    with pytest.raises(ValueError, match="unknown arm"):
        agent.forget(0, arm="Z")


def test_threads_lose_no_reward_and_share_no_draw(tmp_path):
    agent, twin = (rt.Agent(BETA, range(8), rng=0) for _ in range(2))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)

    def feed(arm):
        for step in range(200):
            agent.update(arm, step % 2)
            agent.update([arm, arm], [0, 1])
            agent.select()
        agent.save(tmp_path / "agent.nc")

    try:
        with ThreadPoolExecutor(4) as pool:
            picks = list(pool.map(lambda _: agent.select(), range(800)))
            list(pool.map(feed, range(4)))
    finally:
        sys.setswitchinterval(interval)
    assert sorted(picks) == sorted(twin.select() for _ in range(800))
    loaded = rt.Agent.load(tmp_path / "agent.nc", BETA)
    assert (
        loaded.history.groupby("arm")["reward"].agg(["size", "sum"]).values.tolist()
        == [[600, 300]] * 4
    )
    assert loaded.scores(rng=0).equals(agent.scores(rng=0))
