"""The rows that an agent has seen."""

import numpy as np

from riskts._checks import Floats, Integers


class History:
    """Arm positions and rewards, in order of arrival.

    Rows are written past the end and then counted in by one assignment, so an interrupted append
    leaves no trace, and the views that `columns` returns never change.
    """

    def __init__(self) -> None:
        self._arms: Integers = np.empty(0, np.int64)
        self._rewards: Floats = np.empty(0)
        self._size = 0
        self._tried: set[int] = set()
        self._scanned = 0

    def __len__(self) -> int:
        return self._size

    def append(self, arm: int, reward: float) -> None:
        row = self._size
        if row == len(self._rewards):
            self._grow(row + 1)
        self._arms[row] = arm
        self._rewards[row] = reward
        self._size = row + 1

    def extend(self, arms: Integers, rewards: Floats) -> None:
        end = self._size + len(arms)
        if end > len(self._rewards):
            self._grow(end)
        self._arms[self._size : end] = arms
        self._rewards[self._size : end] = rewards
        self._size = end

    def columns(self) -> tuple[Integers, Floats]:
        return self._arms[: self._size], self._rewards[: self._size]

    def tried(self) -> set[int]:
        """The arms with a reward. Reads only the rows added since the last call."""
        self._tried.update(np.unique(self._arms[self._scanned : self._size]).tolist())
        self._scanned = self._size
        return self._tried

    def _grow(self, needed: int) -> None:
        capacity = max(needed, 2 * self._size, 64)
        arms, rewards = np.empty(capacity, np.int64), np.empty(capacity)
        arms[: self._size], rewards[: self._size] = self.columns()
        self._arms, self._rewards = arms, rewards
