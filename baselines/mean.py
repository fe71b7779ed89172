"""Upper confidence bounds on the mean."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

from numba.extending import register_jitable

import riskts as rt
from baselines import _checks as check
from baselines.regret_bounds import ucb_bound


@dataclass(frozen=True)
class UCB(rt.IndexPolicy):
    """UCB for sub-Gaussian rewards: x̄ + √(2σ² ln(1/δ)/n).

    Args:
        sigma: The sub-Gaussian scale: a number, or one for each arm. Rewards in an interval of
            width W have σ = W/2.
        delta: The chance of error. None means 1/T², or 1/t² where there is no horizon.
    """

    sigma: Any
    delta: float | None = None

    per_arm = ("sigma",)
    reads_t = False

    def __post_init__(self) -> None:
        check.apply(self, sigma=check.spreads, delta=check.optional(check.chance_of_error))

    def index(self, arm: Any) -> float:
        return arm.mean + self.sigma * math.sqrt(2 * math.log(1 / arm.delta) / arm.n)

    def regret_bound(self, bandit: rt.Bandit, horizon: int) -> float:
        """The bound on expected regret for δ = 1/T²: (2 + 1/T) ΣΔ + 16 ln T · Σ σ²/Δ."""
        return ucb_bound(bandit, horizon, sigma=self.sigma, delta=self.delta)


@dataclass(frozen=True)
class KLUCB(rt.IndexPolicy):
    """KL-UCB for rewards in [0, 1]: max{q : n·kl(x̄, q) ≤ ln t} (Garivier & Cappé 2011)."""

    bounds: ClassVar[tuple[float, float]] = (0.0, 1.0)

    def index(self, arm: Any) -> float:
        return _invert_kl(max(arm.mean, 0.0), math.log(arm.t) / arm.n)


@register_jitable
def _invert_kl(p: float, budget: float) -> float:
    """The q ≥ p at which the Bernoulli divergence kl(p, q) reaches `budget`."""
    if p >= 1 or budget <= 0:
        return min(p, 1.0)
    if p == 0:
        return -math.expm1(-budget)
    # kl(p, q) is convex in q, so from above Newton's method falls straight to the root. Each of
    # these lies above it: kl is at least (q−p)²/2q, 2(q−p)², and p ln p + (1−p) ln((1−p)/(1−q)).
    q = min(
        p + budget + math.sqrt(budget * (budget + 2 * p)),
        p + math.sqrt(budget / 2),
        1 - (1 - p) * math.exp((p * math.log(p) - budget) / (1 - p)),
    )
    while q < 1:
        excess = p * math.log(p / q) + (1 - p) * math.log((1 - p) / (1 - q)) - budget
        step = excess * q * (1 - q) / (q - p)
        q -= step
        if not step > 1e-7 * min(q - p, 1 - q) + 1e-15:  # the next would be its square
            break
    return q
