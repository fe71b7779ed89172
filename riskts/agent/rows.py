"""Labels and rewards as callers give them, turned into positions and floats."""

import reprlib
from collections.abc import Iterable, Mapping, Set
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from riskts._checks import Floats, Integers, quoted


def in_row(row: int) -> str:
    return f"row {row} (counting from 0)"


def position_of(label: Any, positions: dict[Any, int], where: str = "") -> int:
    try:
        return positions[label]
    except (KeyError, TypeError):
        shown = label.item() if isinstance(label, np.generic) else label
        raise ValueError(
            f"unknown arm {shown!r}{where}; the arms are {quoted(list(positions))}, "
            "and add_arm adds one"
        ) from None


def positions_among(among: Any, positions: dict[Any, int]) -> list[int]:
    """The distinct positions of the labels in `among`, ascending."""
    if not _is_column(among):
        raise TypeError(f"among must be a list of arms, got {among!r}; write among=[{among!r}]")
    chosen = {position_of(label, positions, " in among") for label in among}
    if not chosen:
        raise ValueError("among must hold at least one arm, got none")
    return sorted(chosen)


def read_rows(arm: Any, reward: Any, positions: dict[Any, int]) -> tuple[Integers, Floats]:
    """Checked columns, from two columns, one arm and a column of its rewards, or one row."""
    rewards = _finite_rewards(_column("reward", reward))
    labels = _column("arm", arm)
    if not _is_column(arm):
        return np.full(len(rewards), position_of(labels[0], positions), np.int64), rewards
    if len(labels) != len(rewards):
        raise ValueError(
            f"arm and reward must be equally long, got {len(labels)} arms "
            f"and {len(rewards)} rewards"
        )
    try:
        return np.fromiter(map(positions.__getitem__, labels), np.int64, len(labels)), rewards
    except (KeyError, TypeError):
        for row, label in enumerate(labels):
            position_of(label, positions, f" in {in_row(row)}")
        raise


def _is_column(given: Any) -> bool:
    text = isinstance(given, str | bytes)
    return isinstance(given, Iterable) and not text and getattr(given, "ndim", 1) > 0


def _column(name: str, given: Any) -> list[Any]:
    if isinstance(given, Mapping | Set) or getattr(given, "ndim", 1) > 1:
        raise TypeError(
            f"{name} must be one value or one column in row order, got {reprlib.repr(given)}; "
            "for a table, write update(table['arm'], table['reward'])"
        )
    if hasattr(given, "__array__"):
        array = np.asanyarray(given).ravel()
        # tolist turns a masked entry into None, but would pass nanoseconds off as integers.
        return list(array) if array.dtype.kind in "mM" else array.tolist()
    return list(given) if _is_column(given) else [given]


def _is_number(kind: type) -> bool:
    return issubclass(kind, Real | Decimal | np.bool_) and kind is not np.timedelta64


def _finite_rewards(column: list[Any]) -> Floats:
    def where(row: int) -> str:
        return f" in {in_row(row)}" if len(column) > 1 else ""

    strays = {kind for kind in set(map(type, column)) if not _is_number(kind)}
    if strays:
        row = next(row for row, value in enumerate(column) if type(value) in strays)
        raise TypeError(f"a reward must be a number, got {column[row]!r}{where(row)}")
    rewards = np.array(column, np.float64)
    finite = np.isfinite(rewards)
    if not finite.all():
        row = int(finite.argmin())
        raise ValueError(
            f"a reward must be finite, got {rewards[row]}{where(row)}; "
            "leave a row out until its reward is known"
        )
    return rewards
