"""An index on the posterior of ρ, for the least regret."""

import math
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from riskts._checks import flag, set_fields
from riskts._ledger import Ledger, new_ledger
from riskts.policies.gittins_state import KEPT, GittinsState, new_state, rehearse
from riskts.policies.learner import EngineLearner
from riskts.policies.thompson import PosteriorPolicy
from riskts.rows import Table

_MANY_ROWS = 1000


@dataclass(frozen=True)
class OptimisticGittins(PosteriorPolicy):
    """Play the arm with the highest index: the λ with λ − median ρ = f·E(ρ − λ)⁺.

    The median and the mean are over the arm's posterior. After t rounds and n pulls of the arm,
    f is 2.5·(m/(n + 1))^1.25, where m is T − t with a horizon T, and t + 500 with none or past it.
    This is the one-step index of Gutin & Farias 2016 with another f and centre, so it has no
    proof. With a horizon it has about 30% less regret than `ThompsonSampling`.

    The index is estimated from draws, which follow from the history alone: the generator only
    breaks ties. They are renewed when the arm's rewards have grown by 5%, or their mean has moved
    by half its standard error. Picks pool all rows, whatever their blocks and units, and an
    `Agent` warns of that. Its reports allow for them.

    Args:
        risk: The functional ρ to maximise.
        model: The posterior over each arm's distribution.
        anytime: Ignore the horizon, even if there is one.

    Examples:
        >>> import riskts as rt
        >>> policy = OptimisticGittins(rt.Mean(), rt.BetaModel())
        >>> for horizon in (105, 10_000):
        ...     agent = rt.Agent(policy, ["known", "doubtful"], horizon=horizon)
        ...     agent.update(["known"] * 2 + ["doubtful"] * 2, [1, 0, 1, 0], count=[70, 30, 1, 3])
        ...     print(agent.select())
        known
        doubtful
    """

    anytime: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        set_fields(self, anytime=flag("anytime", self.anytime))

    def _bytes(self, n_arms: int, horizon: int) -> int:
        draws_and_snapshots = 5 * 8 * KEPT * n_arms + self._inference.memory(n_arms, 0)
        return super()._bytes(n_arms, horizon) + draws_and_snapshots

    def _adjusts(self) -> bool:
        super()._adjusts()  # raises for a model whose reports could not allow for them either
        return False

    def _start(self, n_arms: int, horizon: int | None) -> EngineLearner:
        if not self._inference.compiled:
            return super()._start(n_arms, horizon)
        state = self._state(new_ledger(n_arms, horizon), self._inference.start(self.risk, n_arms))
        return _ReadingAhead(self, horizon, state)

    def _state(self, ledger: Ledger, posterior: Any) -> GittinsState:
        horizon = float(ledger.clock["horizon"][0])
        horizon = 0.0 if self.anytime or math.isinf(horizon) else horizon
        return new_state(ledger, posterior, self.risk, horizon, compiled=self._inference.compiled)


class _ReadingAhead(EngineLearner):
    """Of many rows it takes only each arm's last snapshot, since one can cost O(n)."""

    def observe(self, table: Table, contexts: Sequence[Any] | None = None) -> None:
        draws = self._state.draws
        try:
            if len(table) >= _MANY_ROWS:
                afterwards = draws.copy()
                rehearse(deepcopy(self._state.ledger), afterwards, table)
                draws["first_wanted"] = afterwards["rewards"]
            super().observe(table, contexts)
        finally:
            draws["first_wanted"] = 0
