"""What a model is, and what Thompson sampling asks of its posterior."""

from functools import singledispatch
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.random import Generator

from riskts._checks import Floats, Seed, count, floats
from riskts._ledger import Ledger
from riskts._native import generic
from riskts.models.domain import Domain
from riskts.risks import Risk
from riskts.rows import Row


class Model(Protocol):
    """A posterior over an arm's reward distribution. Any object with this method is one."""

    def sample(
        self, rewards: Floats, draws: int, rng: Generator, arm: int = 0
    ) -> tuple[Floats, Floats]:
        """Return `(values, weights)`: `draws` distributions, given the rewards (maybe none)."""


class BuiltInModel:
    """A model that also has a compiled posterior."""

    def sample(
        self, rewards: Any, draws: int, rng: Seed = None, arm: int = 0
    ) -> tuple[Floats, Floats]:
        """Draw distributions of one arm from its posterior.

        Args:
            rewards: The arm's rewards so far.
            draws: How many distributions to draw.
            rng: A seed or a generator.
            arm: The arm's position, which picks its prior where there is one for each arm.

        Returns:
            `(values, weights)`, as `risk(values, weights)` takes them. `weights` has a row for
            each draw.
        """
        rewards = floats("rewards", rewards)
        if rewards.ndim != 1:
            raise ValueError(f"rewards must be one column, got shape {rewards.shape}")
        rewards = np.array(rewards)
        self._domain.check_rewards(rewards, lambda row: f"rewards[{row}]")
        generator = np.random.default_rng(rng)
        return self._sample(rewards, count("draws", draws), generator, count("arm", arm, 0))

    @property
    def _domain(self) -> Domain:
        return Domain()

    def _sample(
        self, rewards: Floats, draws: int, rng: Generator, arm: int
    ) -> tuple[Floats, Floats]:
        raise NotImplementedError

    def _posterior(self, risk: Risk, n_arms: int) -> Any:
        """The state of all arms before any reward, registered with the functions below."""
        raise NotImplementedError

    def _bytes(self, n_arms: int, rewards: int) -> int:
        """The most memory that the posterior takes after so many rewards."""
        return 0


@generic
def absorb(posterior: Any, row: Row) -> None:
    """Take in a row, whose count is at least 1. The ledger has taken it already."""
    raise NotImplementedError


@generic
def fitted_rho(posterior: Any, ledger: Ledger, arm: int) -> float:
    """ρ of the distribution fitted to the arm's rewards, of which there is at least one."""
    raise NotImplementedError


@generic
def draw_scores(
    posterior: Any, ledger: Ledger, drawing: Any, rng: Generator, winner_only: bool
) -> None:
    """Raise the score of each arm that is `drawing` to the ρ of a draw, where that is higher.

    With `winner_only`, the scores need only lead `pick_best` to the arm that those would.
    """
    raise NotImplementedError


class Capacity(NamedTuple):
    """The most that a state will be given, in all."""

    rows: int
    rewards: int  # the sum of their counts


@singledispatch
def with_capacity(state: Any, capacity: Capacity) -> Any:
    """Return `state`, able to hold so much. Kernels never allocate."""
    return state
