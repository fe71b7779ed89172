"""An agent's history, and the learner that follows from it."""

from typing import Any

import numpy as np

from riskts.policies import (
    FullLearner,
    Policy,
    adjusts,
    check_rewards,
    learner_after,
    runs_on_engine,
    start_learner,
)
from riskts.rows import Rows
from riskts.rows.history import History
from riskts.rows.reading import in_row
from riskts.rows.table import rewards_of


class Trial:
    """All that a change of arms or `forget` replaces, so that one assignment does it.

    The history is the truth. The learner follows from it: it is dropped while it may differ, and
    built again when it is next needed.
    """

    def __init__(
        self, policy: Policy, arms: tuple[Any, ...], horizon: int | None, history: History
    ) -> None:
        self.policy, self.arms, self.horizon, self.history = policy, arms, horizon, history
        self.positions = {label: position for position, label in enumerate(arms)}
        fresh = start_learner(policy, len(arms), horizon)  # refuses per-arm arguments that misfit
        self._learner = None if len(history) else fresh

    def rows(self) -> Rows:
        return self.history.rows(self.arms)

    def check_history(self) -> None:
        """Refuse a history that the policy cannot hold."""
        rewards = rewards_of(self.rows().table)
        check_rewards(self.policy, rewards, lambda row: f"the history's reward in {in_row(row)}")
        if self.rows().grouped:
            adjusts(self.policy)  # raises for a model that cannot
        if not runs_on_engine(self.policy):  # only a replay can tell
            self.learner()

    def learner(self) -> FullLearner:
        if self._learner is None:
            self._learner = learner_after(self.policy, self.rows(), self.horizon)
        return self._learner

    def drop_learner(self) -> None:
        self._learner = None

    def append(self, arm: int, reward: float) -> None:
        """The quick way for one row that uses no optional column."""
        label, learner = self.arms[arm], self.learner()
        check_rewards(self.policy, np.array([reward]), lambda _: f"the reward of {label!r}")
        self._learner = None
        learner.update(arm, reward)
        self.history.append(arm, reward)
        self._learner = learner

    def extend(self, rows: Rows) -> None:
        rewards = rewards_of(rows.table)
        check_rewards(self.policy, rewards, lambda row: f"the reward in {in_row(row)}")
        self.history.check(rows)
        if not len(rows):
            return
        if rows.grouped and adjusts(self.policy):
            self._learner = None
            self.history.extend(rows)
            return
        learner = self.learner()
        self._learner = None
        learner.observe(rows.table)
        self.history.extend(rows)
        self._learner = learner
