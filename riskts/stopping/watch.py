"""A rule that watches one simulated run."""

import numpy as np

from riskts._checks import Floats, Integers
from riskts._native import kernel
from riskts.evidence import Sample
from riskts.policies import Policy
from riskts.stopping.approximate import support_of
from riskts.stopping.contest import Assessment, Contest, assess
from riskts.stopping.rule import StoppingRule

BYTES_PER_ATOM = 96
_LEAST_WAIT, _LOOKS_PER_E_FOLD = 10, 25


class Watch:
    def __init__(self, rule: StoppingRule, policy: Policy, n_arms: int) -> None:
        self._rule, self._support = rule, support_of(policy)
        self._samples = [Sample(np.empty(0), np.empty(0))] * n_arms
        self._assessed: list[Assessment | None] = [None] * n_arms
        self._assessed_at, self._taken = [0] * n_arms, [0] * n_arms
        self._coming = [np.empty(0)] * n_arms

    def next_look(self, played: int, batch_size: int, horizon: int) -> int:
        """The round of the next look: the end of a batch, a fixed share further on."""
        if self._rule.delta == 0:
            return horizon
        due = played + max(_LEAST_WAIT, played // _LOOKS_PER_E_FOLD)
        return min(due + -due % batch_size, horizon)

    def expect(self, arm: int, rewards: Floats) -> None:
        """Hear of the arm's next rewards, now that those that it last heard of are paid."""
        self._take(arm, len(self._coming[arm]))
        self._coming[arm] = rewards

    def look(self, pulls: Integers) -> Contest:
        for arm, rows in enumerate(pulls.tolist()):
            if rows > self._assessed_at[arm]:
                self._take(arm, rows - self._taken[arm])
                self._assessed[arm] = assess(self._rule, self._samples[arm], self._support)
                self._assessed_at[arm] = rows
        return Contest(self._rule, self._assessed)

    def _take(self, arm: int, rows: int) -> None:
        paid, self._coming[arm] = self._coming[arm][:rows], self._coming[arm][rows:]
        self._taken[arm] += rows
        old = self._samples[arm]
        values, counts = np.empty(len(old.values) + rows), np.empty(len(old.values) + rows)
        size = _merge(old.values, old.counts, np.sort(paid), values, counts)
        self._samples[arm] = Sample(values[:size], counts[:size])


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
