"""A user's plain-Python learner, given the manners of a built-in one."""

from collections import deque
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.random import Generator

from riskts._checks import Floats
from riskts._records import with_attributes
from riskts.models.custom import check_repeats
from riskts.models.domain import Domain
from riskts.policies.learner import observe, pick
from riskts.rows import Row, Table, new_table


class CustomLearner:
    """A `FullLearner` that checks the positions that a learner returns."""

    domain = Domain()

    def __init__(self, learner: Any, policy_name: str, n_arms: int) -> None:
        if not all(callable(getattr(learner, name, None)) for name in ("select", "update")):
            raise TypeError(
                f"{policy_name}.start must return a learner with the methods select(rng) and "
                f"update(arm, reward), got {learner!r}"
            )
        self.n_arms = n_arms
        self._learner, self._name = learner, f"{type(learner).__name__} (of {policy_name})"
        self._batch: deque[int] = deque()
        self._batch_size, self._rounds_left = 1, 0
        self._repeats = 0

    def select(self, rng: Generator) -> int:
        return self._checked(self._learner.select(rng))

    def select_batch(self, rng: Generator, n: int, among: Sequence[int] | None = None) -> list[int]:
        if not hasattr(self._learner, "select_batch"):
            if among is not None:
                raise TypeError(
                    f"among= needs a method select_batch(rng, n, among) on {self._name}"
                )
            return [self.select(rng) for _ in range(n)]
        picks = [self._checked(arm) for arm in self._learner.select_batch(rng, n, among)]
        if len(picks) != n:
            raise ValueError(f"{self._name} must select {n} arms, but selected {len(picks)}")
        if among is not None and (strays := set(picks).difference(among)):
            raise ValueError(f"{self._name} must select among {list(among)}, got {min(strays)}")
        return picks

    def update(self, arm: int, reward: float) -> None:
        self._learner.update(int(arm), float(reward))

    def observe(self, table: Table) -> None:
        self._repeats += int(table["count"].sum()) - len(table)
        check_repeats(self._repeats)
        for arm, reward, count in table[["arm", "reward", "count"]].tolist():
            for _ in range(count):
                self._learner.update(arm, reward)

    def scores(self, rng: Generator) -> Floats:
        if not callable(getattr(self._learner, "scores", None)):
            raise TypeError(f"scores() needs a method scores(rng) on {self._name}")
        return np.asarray(self._learner.scores(rng), dtype=np.float64)

    def recommend(self) -> int | None:
        arm = self._learner.recommend() if hasattr(self._learner, "recommend") else None
        return None if arm is None else self._checked(arm, "recommend")

    def _checked(self, arm: Any, verb: str = "select") -> int:
        if not isinstance(arm, int | Integral):
            raise TypeError(f"{self._name} must {verb} an arm's position, an integer, got {arm!r}")
        if not 0 <= int(arm) < self.n_arms:
            raise ValueError(
                f"{self._name} must {verb} a position from 0 to {self.n_arms - 1}, got {arm}"
            )
        return int(arm)

    def prepare_run(self, horizon: int, batch_size: int) -> Table:
        self._rounds_left, self._batch_size = horizon, batch_size
        return with_attributes(new_table(0, np.zeros(batch_size)))

    def run(self, kernel: Any, rng: Generator, *arguments: Any) -> Any:
        return kernel.py_func(self, rng, *arguments)


@pick.register(CustomLearner)
def _pick(learner: CustomLearner, rng: Generator) -> int:
    if learner._batch_size == 1:
        return learner.select(rng)
    if not learner._batch:
        size = min(learner._batch_size, learner._rounds_left)
        learner._batch.extend(learner.select_batch(rng, size))
        learner._rounds_left -= size
    return learner._batch.popleft()


@observe.register(CustomLearner)
def _observe(learner: CustomLearner, row: Row) -> None:
    learner.update(row["arm"], row["reward"])
