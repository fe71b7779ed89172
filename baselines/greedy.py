"""Policies that explore on a schedule, and otherwise play the best empirical ρ."""

import math
from dataclasses import dataclass
from typing import Any

from numba.extending import register_jitable
from numpy.random import Generator

import riskts as rt
from baselines import _checks as check
from riskts import tied


@dataclass(frozen=True)
class EpsilonGreedy(rt.IndexPolicy):
    """A uniformly random arm with probability epsilon · decayᵗ, and else the best ρ(F̂).

    Args:
        risk: The functional.
        epsilon: The chance of exploring, before any decay.
        decay: The factor by which that chance shrinks in each round.
    """

    risk: rt.Risk
    epsilon: float = 0.1
    decay: float = 1.0

    def __post_init__(self) -> None:
        check.apply(self, risk=check.functional, epsilon=check.probability, decay=check.probability)

    def rank(self, table: Any, rng: Generator) -> None:
        arms = table.arms
        explores = rng.random() < self.epsilon * self.decay ** arms[0].t
        for arm in range(len(arms)):
            if not explores or arms[arm].observed == 0:
                table.scores[arm] = arms[arm].rho


@dataclass(frozen=True)
class ExploreThenCommit(rt.IndexPolicy):
    """Play each arm `pulls` times, and then the best ρ(F̂) at that moment for good.

    A tie goes to the arm that finished exploring first. Arms take their turns in random order, so
    that is a random one.

    Args:
        risk: The functional.
        pulls: How often to try each arm.
    """

    risk: rt.Risk
    pulls: int

    def __post_init__(self) -> None:
        check.apply(self, risk=check.functional, pulls=check.whole_number)

    def milestones(self, n_arms: int, horizon: int | None) -> list[int]:
        return [self.pulls]

    def rank(self, table: Any, rng: Generator) -> None:
        arms, explored, best = table.arms, table.reached[:, 0], -1
        for arm in range(len(arms)):
            if not arms[arm].available:
                continue
            if arms[arm].observed < self.pulls:
                table.scores[:] = math.inf
                return
            if best < 0 or _beats(explored[arm], explored[best]):
                best = arm
        table.scores[best] = 1.0

    def recommend(self, table: Any) -> int | None:
        explored = table.reached[:, 0]
        if not explored.t.all():
            return None
        best = 0
        for arm in range(1, len(explored)):
            best = arm if _beats(explored[arm], explored[best]) else best
        return best


@dataclass(frozen=True)
class SuccessiveRejects(rt.IndexPolicy):
    """Drop the arm with the worst ρ(F̂) after each of K − 1 phases. Needs a horizon.

    By the end of phase k each survivor has ⌈(T − K)/(ℓ(K + 1 − k))⌉ pulls, with
    ℓ = ½ + Σᵢ₌₂ᴷ 1/i. With CVaR this is the best-arm method of Kolla et al. 2019. Ties are broken
    as in `ExploreThenCommit`.

    Args:
        risk: The functional.
    """

    risk: rt.Risk

    needs_horizon = True

    def __post_init__(self) -> None:
        check.apply(self, risk=check.functional)

    def milestones(self, n_arms: int, horizon: int) -> list[int]:
        spare = horizon - n_arms
        harmonic = 0.5 + math.fsum(1 / i for i in range(2, n_arms + 1))
        shares = (spare / (harmonic * survivors) for survivors in range(n_arms, 1, -1))
        return [max(1, math.ceil(round(share, 9))) for share in shares]

    def rank(self, table: Any, rng: Generator) -> None:
        dropped_after = _drop_arms(table)
        # If every survivor is suspended, the arm that lasted longest stands in.
        for arm in range(len(dropped_after)):
            table.scores[arm] = dropped_after[arm] or math.inf

    def recommend(self, table: Any) -> int | None:
        (survivors,) = (_drop_arms(table) == 0).nonzero()
        return int(survivors[0]) if len(survivors) == 1 else None


@register_jitable
def _drop_arms(table: Any) -> Any:
    """End each phase that is over. Returns how many phases each arm lasted; 0 for a survivor."""
    dropped_after = table.notes
    for phase in range(int(dropped_after.max()), len(table.milestones)):
        worst = _worst_survivor(table.reached[:, phase], dropped_after)
        if worst < 0:
            break
        dropped_after[worst] = phase + 1
    return dropped_after


@register_jitable
def _worst_survivor(reached: Any, dropped_after: Any) -> int:
    """The survivor to drop at the end of a phase, or −1 if the phase is not over."""
    worst = -1
    for arm in range(len(reached)):
        if dropped_after[arm] == 0:
            if reached[arm].t == 0:
                return -1
            if worst < 0 or _beats(reached[worst], reached[arm]):
                worst = arm
    return worst


@register_jitable
def _beats(one: Any, other: Any) -> bool:
    return one.t < other.t if tied(one.rho, other.rho) else one.rho > other.rho
