"""Policies that add a width to ρ of the empirical distribution."""

import math
from dataclasses import dataclass
from typing import Any

import riskts as rt
from baselines import _checks as check
from baselines.regret_bounds import rho_lcb_bound


@dataclass(frozen=True)
class RhoLCB(rt.IndexPolicy):
    """ρ(F̂) + scale · Lσ(32√(e ln t) + 256√2)/√n (Tan, Prashanth & Jagannathan 2022).

    It is published for losses, hence its name; on rewards the width is added. Its constants are so
    large that it is close to round-robin at any usual horizon.

    Args:
        risk: The functional.
        sigma: The sub-Gaussian scale: a number, or one for each arm.
        lipschitz: L, by default `risk.lipschitz`.
        scale: A factor on the width. Any but 1 is outside the theorem.
    """

    risk: rt.Risk
    sigma: Any
    lipschitz: float | None = None
    scale: float = 1.0

    per_arm = ("sigma",)

    def __post_init__(self) -> None:
        check.apply(
            self,
            risk=check.functional,
            sigma=check.spreads,
            lipschitz=check.optional(check.positive),
            scale=check.not_negative,
        )
        if self.lipschitz is None and self.risk.lipschitz is None:
            raise ValueError(
                f"RhoLCB needs a Lipschitz constant, and {self.risk!r} has none; pass lipschitz="
            )

    @property
    def _factor(self) -> float:
        return self.scale * (self.lipschitz or self.risk.lipschitz or 0.0)

    def index(self, arm: Any) -> float:
        width = 32 * math.sqrt(math.e * math.log(arm.t)) + 256 * math.sqrt(2)
        return arm.rho + self._factor * self.sigma * width / math.sqrt(arm.n)

    def regret_bound(self, bandit: rt.Bandit, horizon: int) -> float:
        """The bound on expected regret at scale 1: 5K ΣΔ + 4L²σ²(32√(e ln T) + 256√2)² Σ 1/Δ."""
        return rho_lcb_bound(
            bandit,
            horizon,
            risk=self.risk,
            sigma=self.sigma,
            lipschitz=self.lipschitz,
            scale=self.scale,
        )


@dataclass(frozen=True)
class UUCB(rt.IndexPolicy):
    """ρ(F̂) + 2b·max(√y, y^(q/2)), with y = γ ln t/(a n) (Cassel, Mannor & Zeevi 2018).

    Args:
        risk: The functional.
        b: The constant of ρ's modulus of continuity. For CVaR on a range of width W, W/α is valid.
        a: The rate at which the empirical distribution concentrates.
        q: The degree of the modulus of continuity.
        gamma: γ, how much to explore.
    """

    risk: rt.Risk
    b: float
    a: float = 2.0
    q: float = 1.0
    gamma: float = 3.0

    def __post_init__(self) -> None:
        positive = check.positive
        check.apply(self, risk=check.functional, b=positive, a=positive, q=positive, gamma=positive)

    def index(self, arm: Any) -> float:
        root = math.sqrt(self.gamma * math.log(arm.t) / (self.a * arm.n))
        return arm.rho + 2 * self.b * (root if self.q == 1 else max(root, root**self.q))


@dataclass(frozen=True)
class _BoundedCVaR(rt.IndexPolicy):
    alpha: float
    bounds: tuple[float, float]

    def __post_init__(self) -> None:
        check.apply(self, alpha=check.tail_mass, bounds=check.interval)

    @property
    def risk(self) -> rt.Risk:
        return rt.CVaR(self.alpha)


@dataclass(frozen=True)
class BrownUCB(_BoundedCVaR):
    """CVaR(F̂) + (W/α)√(ln t/n). Baudry et al. 2021 call this one U-UCB.

    Args:
        alpha: The mass of the tail.
        bounds: `(low, high)`, the range of the rewards, of width W.
    """

    def index(self, arm: Any) -> float:
        low, high = self.bounds
        return arm.rho + (high - low) / self.alpha * math.sqrt(math.log(arm.t) / arm.n)


@dataclass(frozen=True)
class BernsteinCVaRUCB(_BoundedCVaR):
    """The Bernstein bonus of Wang, Kallus & Sun 2023, as others report it. Needs a horizon.

    On rewards scaled to [0, 1] the index is the maximum over b in [0, 1] of
    b − (Ê(b − X)⁺ − √(2αℓ/n) − ℓ/n)/α, with ℓ = ln(KT/δ).

    Args:
        alpha: The mass of the tail.
        bounds: `(low, high)`, the range of the rewards.
        delta: The chance of error.
    """

    delta: float = 0.05

    needs_horizon = True
    reads_t = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check.apply(self, delta=check.chance_of_error)

    def index(self, arm: Any) -> float:
        # The bonus does not depend on b, and the maximum of the rest is CVaR(F̂).
        low, high = self.bounds
        rate = math.log(arm.n_arms * arm.horizon / arm.delta) / arm.n
        bonus = (math.sqrt(2 * self.alpha * rate) + rate) / self.alpha
        return (arm.rho - low) / (high - low) + bonus
