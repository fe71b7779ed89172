"""The posterior of a user's own model, which runs interpreted."""

from typing import Any

import numpy as np
from numpy.random import Generator

from riskts._checks import Floats
from riskts._ledger import Ledger
from riskts.models.base import Model, absorb, draw_scores, fitted_rho
from riskts.risks import Risk
from riskts.rows import Row

MOST_REPEATS = 10**7


def check_repeats(repeats: int) -> None:
    """A user's model or learner knows no counts, so it is given a counted row that many times."""
    if repeats > MOST_REPEATS:
        raise ValueError(
            f"your own model or learner gets each reward singly, so counts may add at most "
            f"{MOST_REPEATS:,} rewards to its rows, got {repeats:,}; use a built-in one"
        )


class CustomPosterior:
    BYTES_PER_REWARD = 40  # a float in a list, and in the array that the model is handed

    def __init__(self, model: Model, risk: Risk, n_arms: int) -> None:
        self.model, self.risk = model, risk
        self.rewards: list[list[float]] = [[] for _ in range(n_arms)]

    def rewards_of(self, arm: int) -> Floats:
        return np.array(self.rewards[arm], dtype=np.float64)


def checked_sample(
    model: Model, rewards: Floats, draws: int, rng: Generator, arm: int
) -> tuple[Floats, Floats]:
    """`model.sample`, with a row of weights for each draw, or an error that names the model."""
    drawn, name = model.sample(rewards, draws, rng, arm=arm), f"{type(model).__name__}.sample"
    if not isinstance(drawn, tuple | list) or len(drawn) != 2:
        raise TypeError(f"{name} must return (values, weights), got {type(drawn).__name__}")
    values, weights = map(np.atleast_2d, drawn)
    shape = np.broadcast_shapes(values.shape, weights.shape)
    if shape[:-1] != (draws,):
        raise ValueError(
            f"{name} must return a row of weights for each of the {draws} draws, "
            f"got the shape {shape}"
        )
    return values, np.broadcast_to(weights, shape)


@absorb.register(CustomPosterior)
def _absorb(posterior: CustomPosterior, row: Row) -> None:
    posterior.rewards[row.arm] += [float(row.reward)] * int(row.count)


@fitted_rho.register(CustomPosterior)
def _fitted_rho(posterior: CustomPosterior, ledger: Ledger, arm: int) -> float:
    return float(posterior.risk(posterior.rewards_of(arm)))


@draw_scores.register(CustomPosterior)
def _draw_scores(
    posterior: CustomPosterior, ledger: Ledger, drawing: Any, rng: Generator, winner_only: bool
) -> None:
    for arm in np.flatnonzero(drawing).tolist():
        drawn = checked_sample(posterior.model, posterior.rewards_of(arm), 1, rng, arm)
        (rho,) = posterior.risk(*drawn)
        ledger.scores[arm] = max(ledger.scores[arm], rho)
