"""Either rule on all arms at one moment: who leads, whom it beats, and how far it has to go."""

import math
from collections.abc import Sequence
from typing import Any, Protocol, Self

from riskts._ledger import TIE_TOLERANCE
from riskts.evidence import Sample
from riskts.stopping.approximate import Approximation
from riskts.stopping.proved import proof_for
from riskts.stopping.rule import StoppingRule

_MOST_ROWS = 1e18


class Assessment(Protocol):
    """What a rule makes of one arm that has rewards."""

    rows: float
    estimate: float  # of ρ

    def beats(
        self, rival: Self, rows: tuple[float, float], tolerance: float, level: float, rounds: float
    ) -> bool:
        """Whether this arm's ρ is surely above the rival's less `tolerance`.

        The two are judged as if they had these `rows`, like those that they have, out of `rounds`
        for all arms. `level` is each arm's share of the chance of error.
        """


def assess(rule: StoppingRule, sample: Sample, support: tuple[float, float]) -> Assessment | None:
    """For plain rows. `support` is where the policy holds that rewards lie."""
    if not len(sample.values):
        return None
    if rule.bounds is None:
        return Approximation(rule.risk, sample, support)
    return proof_for(rule.risk, rule.bounds, sample)


class Contest:
    """Arms go by position, and one with no rewards is None.

    Attributes:
        leader: The arm with the best estimate. A tie goes to the most rewards, then to the first.
        rivals: The others, best first.
    """

    def __init__(self, rule: StoppingRule, arms: Sequence[Assessment | None]) -> None:
        self._rule, self._arms = rule, arms
        self._rounds = sum(arm.rows for arm in arms if arm)
        merits = [(arm.estimate, arm.rows) if arm else (-math.inf, 0.0) for arm in arms]
        self.leader, *self.rivals = sorted(range(len(arms)), key=merits.__getitem__, reverse=True)

    def is_met(self) -> bool:
        return self._rule.delta > 0 and all(map(self.beats, self.rivals))

    def beats(self, rival: int, least_rows: float = 0.0) -> bool:
        """Whether the leader beats this rival, were each brought up to `least_rows`."""
        first, second, delta = self._arms[self.leader], self._arms[rival], self._rule.delta
        if first is None or second is None or delta == 0:
            return False
        rows = max(first.rows, least_rows), max(second.rows, least_rows)
        rounds = self._rounds + sum(rows) - first.rows - second.rows
        # Less what rounding can do, so that arms exactly `tolerance` apart are not called closer.
        rounding = TIE_TOLERANCE * min(abs(first.estimate), abs(second.estimate))
        tolerance = self._rule.tolerance * (1 - TIE_TOLERANCE) - rounding
        return first.estimate + tolerance > second.estimate and first.beats(
            second, rows, tolerance, delta / len(self._arms), rounds
        )

    def rows_to_beat(self, rivals: Sequence[int]) -> float:
        """How many more rewards would beat these rivals, if each pair were filled up evenly."""
        arms: Sequence[Any] = self._arms
        more = fullest = 0.0
        for rival in rivals:
            if math.isinf(rows := self._rows_for(rival)):
                return rows
            more, fullest = more + max(rows - arms[rival].rows, 0), max(fullest, rows)
        return more + max(fullest - arms[self.leader].rows, 0) if rivals else 0.0

    def _rows_for(self, rival: int) -> float:
        first, second = self._arms[self.leader], self._arms[rival]
        if first is None or second is None:
            return math.inf
        too_few = min(first.rows, second.rows)
        while not self.beats(rival, enough := 4 * too_few):
            if (too_few := enough) > _MOST_ROWS:
                return math.inf
        for _ in range(6):
            middle = math.sqrt(too_few * enough)
            too_few, enough = (too_few, middle) if self.beats(rival, middle) else (middle, enough)
        return enough
