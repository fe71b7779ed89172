"""Policies that are optimistic about the whole distribution, and not only its score."""

from dataclasses import dataclass
from typing import Any, Literal

import riskts as rt
from baselines import _checks as check
from baselines.regret_bounds import cvar_ucb_bound


class _OptimisticIndex(rt.IndexPolicy):
    optimistic = True
    reads_t = False

    def __post_init__(self) -> None:
        check.apply(self, bounds=check.interval, delta=check.optional(check.chance_of_error))

    def index(self, arm: Any) -> float:
        return arm.rho


@dataclass(frozen=True)
class DKWUCB(_OptimisticIndex):
    """ρ of `riskts.optimistic_distribution`: the lowest √(ln(2/δ)/2n) of mass moves to the top.

    Args:
        risk: A monotone functional.
        bounds: `(low, high)`, the range of the rewards.
        delta: The chance of error. None means 1/T², or 1/t² where there is no horizon.
    """

    risk: rt.Risk
    bounds: tuple[float, float]
    delta: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not check.functional("risk", self.risk).monotone:
            raise ValueError(
                f"DKWUCB needs a monotone functional, since moving mass up must raise it, got "
                f"{self.risk!r}; RhoLCB and UUCB take any"
            )


@dataclass(frozen=True)
class CVaRUCB(_OptimisticIndex):
    """`DKWUCB` with CVaR (Tamkin, Keramati, Dann & Brunskill 2019), in O(log n) a round.

    Args:
        alpha: The mass of the tail.
        bounds: `(low, high)`, the range of the rewards.
        delta: The chance of error. None means 1/T², or 1/t² where there is no horizon.
    """

    alpha: float
    bounds: tuple[float, float]
    delta: float | None = None

    def __post_init__(self) -> None:
        check.apply(self, alpha=check.tail_mass)
        super().__post_init__()

    @property
    def risk(self) -> rt.Risk:
        return rt.CVaR(self.alpha)

    def regret_bound(
        self, bandit: rt.Bandit, horizon: int, kind: Literal["gaps", "worst-case"] | None = None
    ) -> float:
        """The bound on expected regret for δ = 1/T², with W the width of `bounds`.

        `"gaps"` is Σ 4W² ln(√2 T)/(α²Δ) + 3ΣΔ, and `"worst-case"` is (4W/α)√(TK ln(√2 T)) + 3KW.
        The default is the smaller.
        """
        return cvar_ucb_bound(
            bandit, horizon, alpha=self.alpha, bounds=self.bounds, delta=self.delta, kind=kind
        )
