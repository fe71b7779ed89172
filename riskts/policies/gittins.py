"""An index on the posterior of ρ, for the least regret."""

import math
from dataclasses import dataclass
from typing import Any

from riskts._checks import flag, set_fields
from riskts._ledger import Ledger
from riskts.policies.gittins_state import KEPT, GittinsState, new_state
from riskts.policies.thompson import PosteriorPolicy


@dataclass(frozen=True)
class OptimisticGittins(PosteriorPolicy):
    """Play the arm with the highest index: the λ with λ − median ρ = f·E(ρ − λ)⁺.

    The median and the mean are over the arm's posterior. After t rounds and n pulls of the arm,
    f is 4(T − t)/(n + 1) with a horizon T, and 4(t + 500)/(n + 1) with none or past it. This is
    the one-step index of Gutin & Farias 2016 with another f and centre, so it has no proof. It
    has about a third less regret than `ThompsonSampling`.

    The index is estimated from draws, which follow from the history alone: the generator only
    breaks ties. They are renewed when the arm's rewards have grown by 5%. Picks pool all rows,
    whatever their blocks and units, and an `Agent` warns of that. Its reports allow for them.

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

    def _state(self, ledger: Ledger, posterior: Any) -> GittinsState:
        horizon = float(ledger.clock["horizon"][0])
        horizon = 0.0 if self.anytime or math.isinf(horizon) else horizon
        return new_state(ledger, posterior, self.risk, horizon, compiled=self._inference.compiled)
