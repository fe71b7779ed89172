"""Means and quantiles of a tail."""

import math
from dataclasses import dataclass
from statistics import NormalDist

from riskts._checks import Floats, number, settle
from riskts.risks.base import Risk


@dataclass(frozen=True)
class Mean(Risk):
    """The expected reward, E X."""

    @property
    def lipschitz(self) -> float:
        return 1.0

    @property
    def _tail_mean(self) -> float:
        return 1.0

    def _on_atoms(self, values: Floats, weights: Floats) -> float:
        total = 0.0
        for atom in range(len(values)):
            total += values[atom] * weights[atom]
        return total

    def _on_normal(self, mean: float, sd: float) -> float:
        return mean


@dataclass(frozen=True)
class CVaR(Risk):
    """The mean of the worst `alpha` of rewards."""

    alpha: float

    def __post_init__(self) -> None:
        rule = "the mass of the tail, in (0, 1]: 0.05 for the worst 5%"
        settle(self, alpha=number("alpha", self.alpha, rule, lambda x: 0 < x <= 1))

    @property
    def lipschitz(self) -> float:
        return 1 / self.alpha

    @property
    def _window(self) -> tuple[float, float]:
        return 0.0, self.alpha

    @property
    def _tail_mean(self) -> float:
        return self.alpha

    @property
    def _tail_level(self) -> float:
        return self.alpha

    @property
    def _of_standard_normal(self) -> float:
        normal = NormalDist()
        return -normal.pdf(normal.inv_cdf(self.alpha) if self.alpha < 1 else math.inf) / self.alpha

    def _on_atoms(self, values: Floats, weights: Floats) -> float:
        total, missing = 0.0, self.alpha
        for atom in range(len(values)):
            if weights[atom] >= missing:
                return (total + missing * values[atom]) / self.alpha
            total += weights[atom] * values[atom]
            missing -= weights[atom]
        return total / (self.alpha - missing)

    def _on_normal(self, mean: float, sd: float) -> float:
        return mean + sd * self._of_standard_normal
