"""An arm's rewards as the rules read them: without their order, and with equal ones counted."""

from typing import NamedTuple

import numpy as np

from riskts._checks import Floats
from riskts._native import kernel


class Sample(NamedTuple):
    values: Floats  # distinct and ascending
    counts: Floats  # each above 0
    rows: float

    @classmethod
    def of(cls, rewards: Floats) -> "Sample":
        return NO_REWARDS.joined(rewards)

    def joined(self, rewards: Floats) -> "Sample":
        """This sample, and some more rewards."""
        if not len(rewards):
            return self
        values, counts = np.empty((2, len(self.values) + len(rewards)))
        size = _merge(self.values, self.counts, np.sort(rewards), values, counts)
        return Sample(values[:size], counts[:size], self.rows + len(rewards))


NO_REWARDS = Sample(np.empty(0), np.empty(0), 0.0)


@kernel
def _merge(
    old_values: Floats, old_counts: Floats, rewards: Floats, values: Floats, counts: Floats
) -> int:
    old = new = size = 0
    while old < len(old_values) or new < len(rewards):
        if new == len(rewards) or (old < len(old_values) and old_values[old] <= rewards[new]):
            value, count = old_values[old], old_counts[old]
            old += 1
        else:
            value, count = rewards[new], 1.0
            new += 1
        if size and values[size - 1] == value:
            counts[size - 1] += count
        else:
            values[size], counts[size] = value, count
            size += 1
    return size
