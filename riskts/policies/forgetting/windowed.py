"""Any policy, on its latest rewards alone."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from numpy.random import Generator

from riskts._checks import Floats, count, set_fields
from riskts.policies.forgetting import window_state
from riskts.policies.forgetting.wrapper import Forgetful, renewable, rows_in_use
from riskts.policies.learner import EngineLearner
from riskts.policies.protocol import FullLearner, adjusts, learner_bytes, start_learner
from riskts.rows import Rows, new_table

_LONGEST_WINDOW = 2**53


@dataclass(frozen=True)
class Windowed(Forgetful):
    """A policy that sees only the latest `rounds` rewards, of all arms together.

    It picks as a fresh learner would that had been fed those rewards, so its round t stops at
    `rounds` + 1. An arm whose rewards have all left the window is untried again. Memory does not
    grow with the horizon.

    A built-in policy lets go of one reward a round. A plain-Python policy, `TopTwo` and a policy
    with milestones are instead fed the whole window again before each pick.
    `OptimisticGittins` renews its draws at other rewards than a fresh learner would.

    Args:
        policy: Any policy that takes no contexts, but `Windowed` and `Restarting`.
        rounds: How many rewards it keeps.

    Examples:
        >>> import riskts as rt
        >>> policy = Windowed(rt.ThompsonSampling(rt.Mean(), rt.BetaModel()), rounds=40)
        >>> agent = rt.Agent(policy, ["A", "B"], rng=0)
        >>> agent.update(["A", "B"] * 520, [1, 0] * 500 + [0, 1] * 20)
        >>> agent.select()
        'B'
    """

    rounds: int

    _columns = frozenset({"block", "unit"})

    def __post_init__(self) -> None:
        super().__post_init__()
        set_fields(self, rounds=count("rounds", self.rounds))
        if self.rounds > _LONGEST_WINDOW:
            raise ValueError(f"rounds must be at most 2**53, got {self.rounds}")

    def _around(self, inner: EngineLearner) -> EngineLearner:
        parts = renewable(inner._state, self._blank_like(inner))
        return self._learner_like(inner, window_state.new_state(parts, self.rounds))

    def _around_plain(
        self, first: FullLearner, n_arms: int, horizon: int | None
    ) -> "_WindowedLearner":
        return _WindowedLearner(
            first, partial(start_learner, self.policy, n_arms, horizon), self.rounds
        )

    def _adjusts(self) -> bool:
        return adjusts(self.policy)

    def _start_adjusted(self, rows: Rows, horizon: int | None) -> FullLearner:
        return self.policy._start_adjusted(rows_in_use(self, rows), horizon)

    def _first_row(self, rows: Rows) -> int:
        return max(len(rows) - self.rounds, 0)

    def _rows_to_replay(self, rows: Rows) -> Rows:
        # A learner is rebuilt after each `rounds` rows, so what came before leaves no trace.
        return rows[max(len(rows) // self.rounds - 1, 0) * self.rounds :]

    def _bytes(self, n_arms: int, horizon: int) -> int:
        held = learner_bytes(self.policy, n_arms, min(horizon, 2 * self.rounds))
        blank = learner_bytes(self.policy, n_arms, 1) if self._on_engine else 0
        return held + blank + window_state.BYTES_PER_ROW * min(horizon, self.rounds)


class _WindowedLearner:
    """A user's learner cannot let go of a reward, so a new one is fed the window."""

    def __init__(self, first: FullLearner, start: Callable[[], FullLearner], rounds: int) -> None:
        self._window: deque[tuple[int, float]] = deque(maxlen=rounds)
        self._learner, self._start, self._stale = first, start, False

    def select(self, rng: Generator) -> int:
        return self._current().select(rng)

    def select_batch(self, rng: Generator, n: int, among: Sequence[int] | None = None) -> list[int]:
        return self._current().select_batch(rng, n, among)

    def scores(self, rng: Generator) -> Floats:
        return self._current().scores(rng)

    def update(self, arm: int, reward: float) -> None:
        self._learner.update(arm, reward)  # even a stale one, which may refuse the reward
        self._stale |= len(self._window) == self._window.maxlen
        self._window.append((arm, reward))

    def _current(self) -> Any:
        if self._stale:
            learner = self._start()
            learner.observe(new_table(*zip(*self._window, strict=True)))
            self._learner, self._stale = learner, False
        return self._learner
