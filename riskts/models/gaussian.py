"""Gaussian rewards, with a known or an unknown spread."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from riskts._checks import Floats, positive, set_fields
from riskts._ledger import Ledger, current_round, mean_reward, new_ledger, pulls_of, record_reward
from riskts._native import inline, kernel
from riskts._streams import RngAddress, address_of, generator_at
from riskts.models.base import BuiltInModel, absorb, draw_scores, fitted_rho
from riskts.risks import Evaluator, Risk, normal_grid
from riskts.risks.compiled import CompiledRisk, rho_of_normal
from riskts.rows import Row


@dataclass(frozen=True)
class GaussianModel(BuiltInModel):
    """Gaussian rewards, with a flat prior on the mean μ and, if it is unknown, on the spread σ.

    A draw is N(μ, σ²), with σ² = Σ(x − x̄)²/χ²ₙ₋₂ unless it is known, and μ ~ N(x̄, σ²/n). The
    prior is improper, so Thompson sampling first plays each arm once if σ is known. If not, it
    plays each three times, and again while the arm's rewards are all equal and n < √t.

    Args:
        sigma: The standard deviation of every arm, if it is known.
    """

    sigma: float | None = None

    def __post_init__(self) -> None:
        if self.sigma is not None:
            set_fields(self, sigma=positive("sigma", self.sigma))

    @property
    def _least_rewards(self) -> int:
        """How many rewards make the posterior proper."""
        return 3 if self.sigma is None else 1

    def _draw_parameters(
        self, rewards: Floats, draws: int, rng: Generator
    ) -> tuple[Floats, Floats]:
        """Return draws of μ and of σ."""
        if len(rewards) < self._least_rewards:
            raise ValueError(
                f"{self!r} has no posterior until an arm has {self._least_rewards} or more "
                f"rewards, got {len(rewards)}"
            )
        means, sds = np.empty(draws), np.empty(draws)
        rewards = np.array(rewards, dtype=np.float64)
        _draw_normals(
            new_ledger(1, None), rewards, self.sigma or np.nan, address_of(rng), means, sds
        )
        return means, sds

    def _sample(
        self, rewards: Floats, draws: int, rng: Generator, arm: int
    ) -> tuple[Floats, Floats]:
        means, sds = self._draw_parameters(rewards, draws, rng)
        nodes, weights = normal_grid()
        return means[:, None] + sds[:, None] * nodes, np.tile(weights, (draws, 1))

    def _posterior(self, risk: Risk, n_arms: int) -> "GaussianPosterior":
        compiled = Evaluator(risk).compile(normal=True)
        return GaussianPosterior(compiled, self.sigma or np.nan, self._least_rewards)


class GaussianPosterior(NamedTuple):
    risk: CompiledRisk
    sigma: float  # NaN if unknown
    least_rewards: int


@inline
def _draw_normal(tally: Any, sigma: float, rng: Generator) -> tuple[float, float]:
    if math.isnan(sigma):
        sigma = math.sqrt(tally.squares / rng.chisquare(tally.observed - 2.0))
    return tally.average + sigma / math.sqrt(tally.observed) * rng.standard_normal(), sigma


@kernel
def _draw_normals(
    ledger: Ledger,
    rewards: Floats,
    sigma: float,
    rng_address: RngAddress,
    means: Floats,
    sds: Floats,
) -> None:
    rng = generator_at(rng_address)
    for row in range(len(rewards)):
        record_reward(ledger, 0, rewards[row], 1)
    for draw in range(len(means)):
        means[draw], sds[draw] = _draw_normal(ledger.arms[0], sigma, rng)


@absorb.register(GaussianPosterior)
def _absorb(posterior: GaussianPosterior, row: Row) -> None:
    """The ledger already holds the mean and the squares."""


@fitted_rho.register(GaussianPosterior)
def _fitted_rho(posterior: GaussianPosterior, ledger: Ledger, arm: int) -> float:
    tally, sigma = ledger.arms[arm], posterior.sigma
    if math.isnan(sigma):
        sigma = math.sqrt(tally.squares / tally.observed)
    return rho_of_normal(posterior.risk, mean_reward(tally), sigma)


@draw_scores.register(GaussianPosterior)
def _draw_scores(
    posterior: GaussianPosterior, ledger: Ledger, drawing: Any, rng: Generator, winner_only: bool
) -> None:
    any_proper = False
    for arm in range(len(drawing)):
        tally = ledger.arms[arm]
        proper = tally.observed >= posterior.least_rewards
        any_proper |= proper and tally.available
        if pulls_of(tally) < posterior.least_rewards or (
            proper
            and math.isnan(posterior.sigma)
            and tally.squares == 0
            and pulls_of(tally) < math.sqrt(current_round(ledger))
        ):
            ledger.scores[arm] = np.inf
        elif proper and drawing[arm]:
            mean, sd = _draw_normal(tally, posterior.sigma, rng)
            ledger.scores[arm] = max(ledger.scores[arm], rho_of_normal(posterior.risk, mean, sd))
    if not any_proper:
        ledger.scores[:] = np.inf  # nothing can be drawn, so the arms go on in turn
