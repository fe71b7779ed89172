"""What the numbers in a labelled column stand for, in order of first appearance.

A catalogue only grows, so a position keeps its meaning.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from riskts._checks import Floats, Integers, quoted
from riskts.rows.features import Features
from riskts.rows.labels import kind_of


class LabelCatalogue:
    def __init__(self) -> None:
        self.entries: list[Any] = []
        self._positions: dict[Any, int] = {}

    def size_with(self, labels: Sequence[Any]) -> int:
        return len(self.entries) + sum(label not in self._positions for label in labels)

    def hold(self, labels: Sequence[Any]) -> Integers:
        """The positions of these, where all that are new share the one after the last."""
        return np.array([self._positions.get(x, len(self.entries)) for x in labels], np.int64)

    def enter(self, labels: Sequence[Any]) -> Integers:
        for label in labels:
            if label not in self._positions:
                self.entries.append(label)
                self._positions[label] = len(self.entries) - 1
        return self.hold(labels)


class FeatureCatalogue:
    """Equal rows are entered again, since few contexts of this kind ever come twice."""

    def __init__(self) -> None:
        self.room: Floats = np.empty((0, 0))  # the entries, and then at least one spare row
        self.entries = Features(self.room)

    def size_with(self, new: Features) -> int:
        return len(self.entries) + len(new)

    def hold(self, new: Features) -> Integers:
        """Write these past the end, without counting them in. Return their positions."""
        start, end = len(self.entries), len(self.entries) + len(new)
        if start:
            new = new.like(self.entries)
        if end >= len(self.room) or new.width != self.room.shape[1]:
            room = np.empty((max(end + 1, 2 * start, 64), new.width))
            room[:start] = self.room[:start] if start else 0
            self.room = room
        self.room[start:end] = new.values
        return np.arange(start, end)

    def enter(self, new: Features) -> Integers:
        positions, names = self.hold(new), self.entries.names or new.names
        self.entries = Features(self.room[: self.size_with(new)], names)
        return positions


Catalogue: TypeAlias = Any  # one of the two


def catalogue_for(labels: Sequence[Any]) -> Catalogue:
    return FeatureCatalogue() if isinstance(labels, Features) else LabelCatalogue()


def check_same_kind(name: str, old: Sequence[Any], new: Sequence[Any]) -> None:
    """Refuse labels of the column `name` that cannot follow the old ones."""
    if not (len(old) and len(new)):
        return
    if isinstance(old, Features) and isinstance(new, Features):
        new.like(old)
    elif Features in (type(old), type(new)) or kind_of(old[0]) != kind_of(new[0]):
        raise TypeError(
            f"every {name} must be of one kind, got {quoted(new[0])} in row 0 (counting from 0) "
            f"after {quoted(old[0])}"
        )
