"""The rows that an agent has seen."""

from typing import Any

import numpy as np

from riskts._checks import quoted
from riskts.rows.labels import kind_of
from riskts.rows.table import COLUMNS, MOST_REWARDS, ROW, Rows, Table, check_cells, plain_row


class History:
    """Rows in order of arrival.

    Rows are written past the end and then counted in by one assignment, so an interrupted append
    leaves no trace, and what `rows` returns never changes.
    """

    def __init__(self, rows: Rows | None = None) -> None:
        self._table: Table = np.empty(0, ROW)
        self._size = self._scanned = 0
        self._repeats = 0  # the rewards that counts add to the number of rows
        self._used: dict[str, list[Any]] = {}
        self._positions: dict[str, dict[Any, int]] = {}
        self._tried: set[int] = set()
        if rows is not None:
            self.check(rows)
            self.extend(rows)

    def __len__(self) -> int:
        return self._size

    @property
    def n_rewards(self) -> int:
        return self._size + self._repeats

    @property
    def labelled(self) -> bool:
        """Whether every row must have a block or a unit."""
        return bool(self._positions)

    def rows(self, arms: tuple[Any, ...]) -> Rows:
        return Rows(self._table[: self._size], arms, self._used)

    def append(self, arm: int, reward: float) -> None:
        """The quick way for one row, to a history that is not `labelled`."""
        if self._size == len(self._table):
            self._grow(self._size + 1)
        self._table[self._size] = plain_row(arm, reward)
        self._size += 1

    def check(self, rows: Rows) -> None:
        """Refuse rows that cannot follow these."""
        total = self.n_rewards + rows.table["count"].sum(dtype=np.float64)
        if total > MOST_REWARDS:
            raise ValueError(f"counts must add up to at most {MOST_REWARDS:.0e}, got {total:.3g}")
        known = self._positions.get("block", {})
        added = sum(label not in known for label in rows.used.get("block", ()))
        check_cells(len(rows.arms), len(known) + added)
        if not (len(self) and len(rows)):
            return
        for name in (name for name, column in COLUMNS.items() if column.labelled):
            old, new = self._used.get(name), rows.used.get(name)
            if old and not new:
                raise ValueError(
                    f"earlier rows have a {name}, so all need one, but row 0 (counting from 0) "
                    f"has none; pass {name}="
                )
            if new and not old:
                raise ValueError(
                    f"all rows or none must have a {name}, but row 0 (counting from 0) has one and "
                    f"the {len(self):,} in the history do not; start a new agent, and give it "
                    f"agent.history with a {name} for each row"
                )
            if old and new and kind_of(old[0]) != kind_of(new[0]):
                raise TypeError(
                    f"every {name} must be of one kind, got {quoted(new[0])} in row 0 (counting "
                    f"from 0) after {quoted(old[0])}"
                )

    def extend(self, rows: Rows) -> None:
        """Add rows that have passed `check`."""
        if not len(rows) and (self._size or not rows.used):
            return
        if not self._size:  # the first rows decide which labelled columns all must have
            self._used = {name: [] for name in self._used if not COLUMNS[name].labelled}
            self._positions = {}
        start, end = self._size, self._size + len(rows)
        if end > len(self._table):
            self._grow(end)
        self._table[start:end] = rows.table
        used = {name: list[Any]() for name in rows.used} | self._used
        for name, labels in rows.used.items():
            if COLUMNS[name].labelled:
                positions = self._enter(labels, used[name], self._positions.setdefault(name, {}))
                self._table[name][start:end] = positions[rows.table[name]]
        repeats = self._repeats + int(rows.table["count"].sum()) - len(rows)
        self._used, self._repeats, self._size = used, repeats, end

    def tried(self) -> set[int]:
        """The arms with a reward. Reads only the rows added since the last call."""
        new = self._table[self._scanned : self._size]
        self._tried.update(np.unique(new["arm"][new["count"] > 0]).tolist())
        self._scanned = self._size
        return self._tried

    @staticmethod
    def _enter(labels: Any, known: list[Any], positions: dict[Any, int]) -> Any:
        """The position of each of `labels` in `known`, which gains those that it lacks."""
        for label in labels:
            if label not in positions:
                known.append(label)
                positions[label] = len(known) - 1
        return np.array([positions[label] for label in labels], np.int32)

    def _grow(self, needed: int) -> None:
        table = np.empty(max(needed, 2 * self._size, 64), ROW)
        table[: self._size] = self._table[: self._size]
        self._table = table
