"""A policy that compares arms on equally many rewards, and so needs no model and no bound."""

import math
from dataclasses import dataclass
from typing import Any

from numpy.random import Generator

import riskts as rt
from baselines import _checks as check
from riskts import tied


@dataclass(frozen=True)
class SubSampling(rt.IndexPolicy):
    """Last-block duels (Baudry, Kaufmann & Maillard 2020), with ρ in place of the mean.

    The leader has the most rewards, and among those the best ρ(F̂). A rival is played if its ρ(F̂)
    is at least ρ of the leader's latest equally many rewards. If none is, the leader is played.

    Args:
        risk: The functional.
    """

    risk: rt.Risk

    def __post_init__(self) -> None:
        check.apply(self, risk=check.functional)

    def rank(self, table: Any, rng: Generator) -> None:
        leader = table.arms[0]
        for arm in table.arms:
            ahead = (arm.observed, arm.rho) > (leader.observed, leader.rho)
            if arm.available and (ahead or not leader.available):
                leader = arm
        for position, arm in enumerate(table.arms):
            if arm.observed == 0:
                table.scores[position] = math.inf
            elif arm.observed == leader.observed:
                table.scores[position] = 1.0 if tied(arm.rho, leader.rho) else 0.0
            elif arm.available and arm.n < leader.observed:
                to_beat = leader.rho_of(leader.rewards[-int(arm.n) :])
                table.scores[position] = 2.0 if arm.rho > to_beat or tied(arm.rho, to_beat) else 0.0
