"""The learner of every built-in policy: a state, and the kernels that act on it.

A state is a NamedTuple of arrays that has a `ledger` and is registered with `score` and `observe`.
"""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from riskts._checks import Floats, Integers, count
from riskts._ledger import as_records, pick_best
from riskts._native import BOUND, generic, inline, kernel
from riskts._streams import RngAddress, address_of, generator_at
from riskts.models.base import with_capacity
from riskts.policies.pace import in_slices


@generic
def score(state: Any, rng: Generator, winner_only: bool) -> None:
    """Fill the ledger's scores. With `winner_only` they need only give the right pick."""
    raise NotImplementedError


@generic
def observe(state: Any, arm: int, reward: float) -> None:
    """Take in a reward."""
    raise NotImplementedError


@generic
def pick(state: Any, rng: Generator) -> int:
    """Choose an arm. The pick is pending until its reward is observed."""
    score(state, rng, True)
    return pick_best(state.ledger, rng)


class EngineLearner:
    """The learner that a built-in policy's `start` returns."""

    def __init__(
        self,
        policy: Any,
        horizon: int | None,
        state: Any,
        *,
        compiled: bool = True,
        no_scores: str | None = None,
    ) -> None:
        """`no_scores` is the reason why `scores` is an error, if it is."""
        self.n_arms = len(state.ledger.scores)
        self._policy, self._horizon, self._state = policy, horizon, state
        self._domain = policy._domain
        self._compiled, self._no_scores = compiled, no_scores
        self._rewards = self._room = 0
        self._one_pick = np.empty(1, np.int64)
        self._every_arm = np.ones(self.n_arms, np.bool_)

    def __setstate__(self, saved: dict[str, Any]) -> None:
        vars(self).update(saved)
        fresh = self._policy._start(self.n_arms, self._horizon)
        self._state = _with_code_of(fresh._state, self._state)

    def select(self, rng: Generator) -> int:
        self._run(_select, self._rng_argument(rng), self._every_arm, True, self._one_pick)
        return self._one_pick.item()

    def select_batch(self, rng: Generator, n: int, among: Sequence[int] | None = None) -> list[int]:
        available = self._every_arm
        if among is not None:
            if not len(among):
                raise ValueError("among must hold at least one arm, got none")
            available = np.zeros(self.n_arms, np.bool_)
            available[[self._position(arm) for arm in among]] = True
        picks = np.empty(count("n", n, 0), np.int64)
        for part in in_slices(len(picks)):
            self._run(_select, self._rng_argument(rng), available, part.start == 0, picks[part])
        return picks.tolist()

    def update(self, arm: int, reward: float) -> None:
        arms, rewards = np.array([self._position(arm)]), np.array([reward], np.float64)
        self._admit(arms, rewards)
        self._run(_observe_all, arms, rewards)

    def update_many(self, arms: Integers, rewards: Floats) -> None:
        arms, rewards = np.array(arms, np.int64), np.array(rewards, np.float64)
        if arms.ndim != 1 or arms.shape != rewards.shape:
            raise ValueError(f"need an arm for each reward, got {arms.shape} and {rewards.shape}")
        self._position(arms.min(initial=0))
        self._position(arms.max(initial=0))
        self._admit(arms, rewards)
        for part in in_slices(len(arms)):
            self._run(_observe_all, arms[part], rewards[part])

    def scores(self, rng: Generator) -> Floats:
        if self._no_scores:
            raise TypeError(self._no_scores)
        self._run(_score_all, self._rng_argument(rng), self._every_arm)
        return self._state.ledger.scores.copy()

    def _admit(self, arms: Integers, rewards: Floats) -> None:
        self._domain.check_rewards(rewards, lambda row: f"a reward of arm {arms[row]}")
        self._expect(len(rewards))

    def _position(self, arm: Any) -> int:
        if not 0 <= operator.index(arm) < self.n_arms:
            raise ValueError(f"arm must be a position from 0 to {self.n_arms - 1}, got {arm}")
        return int(arm)

    def _prepare(self, horizon: int, batch_size: int) -> None:
        """Get ready for a simulated run, whatever a user's `start` has done with this learner."""
        if self._state.ledger.clock["pulls"][0]:
            _open_batch(as_records(self._state.ledger), self._every_arm)
        self._expect(horizon)

    def _rng_argument(self, rng: Generator) -> Any:
        return address_of(rng) if self._compiled else rng

    def _expect(self, rewards: int) -> None:
        """Make room for so many more rewards."""
        if self._rewards + rewards > self._room:
            room = max(self._rewards + rewards, 2 * self._room)
            self._state, self._room = with_capacity(self._state, room), room
        self._rewards += rewards

    def _run(self, function: Any, *arguments: Any) -> Any:
        """Call a kernel on the state."""
        try:
            return (function if self._compiled else function.py_func)(self._state, *arguments)
        except Exception:
            with self._policy._naming_errors():  # only now, since entering takes a microsecond
                raise


def _with_code_of(fresh: Any, state: Any) -> Any:
    """`state`, whose addresses of compiled code may be another process's, with those of `fresh`."""
    if isinstance(state, tuple):
        return type(state)(*map(_with_code_of, fresh, state))
    return fresh if isinstance(state, np.ndarray) and state.dtype == BOUND else state


@inline
def _open_batch(ledger: Any, available: Any) -> None:
    """A pick is pending only within its batch, so forget those of the last one."""
    ledger.clock[0].pulls = ledger.clock[0].observed
    for arm in range(len(available)):
        ledger.arms[arm].pulls = ledger.arms[arm].observed
        ledger.arms[arm].available = available[arm]


@kernel
def _select(
    state: Any, rng_address: RngAddress, available: Any, new_batch: bool, picks: Integers
) -> None:
    if new_batch:
        _open_batch(state.ledger, available)
    for position in range(len(picks)):
        picks[position] = pick(state, generator_at(rng_address))


@kernel
def _score_all(state: Any, rng_address: RngAddress, available: Any) -> None:
    _open_batch(state.ledger, available)
    score(state, generator_at(rng_address), False)


@kernel
def _observe_all(state: Any, arms: Integers, rewards: Floats) -> None:
    for row in range(len(arms)):
        observe(state, arms[row], rewards[row])
