"""Rewards on a few known atoms: the Beta and Dirichlet models."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from riskts._checks import Floats, everywhere, floats, set_fields
from riskts._ledger import Ledger
from riskts._native import inline, kernel
from riskts.models.base import BuiltInModel, absorb, draw_scores, fitted_rho
from riskts.models.dirichlet import dirichlet_weights, draw_dirichlet, draw_gamma
from riskts.models.domain import FiniteDomain, nearest_atom
from riskts.risks import Evaluator, Risk
from riskts.risks.compiled import CompiledRisk, rho_of_atoms
from riskts.rows import Row

_LEAST_PRIOR = 1e-300  # below this, the logarithm of a gamma draw overflows


class FiniteModel(BuiltInModel):
    """Dirichlet weights on the atoms of `_domain`."""

    @property
    def _domain(self) -> FiniteDomain:
        raise NotImplementedError

    @property
    def _prior(self) -> Floats:
        """The concentration on the ascending atoms: one row for all arms, or arms × atoms."""
        raise NotImplementedError

    def _counts(self, rewards: Floats) -> Floats:
        """How many of the rewards fall on each of the ascending atoms."""
        counts = np.zeros(len(self._domain.atoms))
        _count_atoms(self._domain.atoms, rewards, counts)
        return counts

    def _sample(
        self, rewards: Floats, draws: int, rng: Generator, arm: int
    ) -> tuple[Floats, Floats]:
        prior = self._prior
        if prior.ndim == 2:
            if arm >= len(prior):
                raise ValueError(f"the model has priors for {len(prior)} arms, got arm={arm}")
            prior = prior[arm]
        weights = dirichlet_weights(prior + self._counts(rewards), draws, rng)
        return self._domain.atoms.copy(), weights

    def _posterior(self, risk: Risk, n_arms: int) -> "FinitePosterior":
        if self._prior.ndim == 2 and len(self._prior) != n_arms:
            raise ValueError(
                f"{type(self).__name__} has priors for {len(self._prior)} arms, but there are "
                f"{n_arms}; give one for each arm, or one for all"
            )
        atoms = self._domain.atoms
        counts = np.zeros((n_arms, len(atoms)))
        concentration = counts + self._prior
        return FinitePosterior(
            risk=Evaluator(risk).compile(),
            reach=Evaluator(risk).window[1],
            atoms=atoms,
            counts=counts,
            concentration=concentration,
            totals=concentration.sum(axis=1),
            weights=np.empty(len(atoms)),
        )

    def _bytes(self, n_arms: int, rewards: int) -> int:
        return 2 * n_arms * self._domain.atoms.nbytes


@dataclass(frozen=True)
class BetaModel(FiniteModel):
    """Rewards of 0 or 1, with a Beta(a, b) prior on the chance of a 1.

    Args:
        a: The prior count of ones: a number, or one for each arm.
        b: The prior count of zeros, likewise.

    Examples:
        >>> values, weights = BetaModel().sample([1, 1, 0], draws=500, rng=0)
        >>> values, weights.shape
        (array([0., 1.]), (500, 2))
    """

    a: Any = 1.0
    b: Any = 1.0

    def __post_init__(self) -> None:
        a, b = _checked_prior("a", self.a), _checked_prior("b", self.b)
        if max(a.ndim, b.ndim) > 1 or (a.ndim and b.ndim and a.shape != b.shape):
            raise ValueError(
                f"a and b must be numbers or one for each arm, got shapes {a.shape} and {b.shape}"
            )
        set_fields(self, a=_immutable(a), b=_immutable(b))

    @cached_property
    def _domain(self) -> FiniteDomain:
        rule = (
            "BetaModel takes only 0 and 1. Use DirichletModel for other known values, "
            "NonparametricModel for any up to a bound, or GaussianModel"
        )
        return FiniteDomain(rule, np.array([0.0, 1.0]))

    @cached_property
    def _prior(self) -> Floats:
        return np.stack(np.broadcast_arrays(self.b, self.a), axis=-1)


@dataclass(frozen=True)
class DirichletModel(FiniteModel):
    """Rewards on m known atoms, with a Dirichlet prior on their weights.

    Args:
        support: The possible rewards, in any order.
        prior: The prior count of each atom: a number, one for each atom in the order of
            `support`, or arms × atoms. The default is 1/m. The papers use 1, which fills a new
            arm's lower tail with rewards that it never paid, and can starve a good arm.

    Examples:
        >>> values, weights = DirichletModel([3, 1, 2]).sample([3, 3, 2], draws=500, rng=0)
        >>> values, weights.shape
        (array([3., 1., 2.]), (500, 3))
    """

    support: Any
    prior: Any = None

    def __post_init__(self) -> None:
        support = floats("support", self.support)
        if support.ndim != 1 or not len(support):
            raise ValueError(f"support must list the possible rewards, got {self.support!r}")
        atoms, repeats = np.unique(support, return_counts=True)
        if repeats.max() > 1:
            raise ValueError(
                f"support must list each reward once, got {atoms[repeats > 1][0]} again"
            )
        set_fields(self, support=_immutable(support))
        if self.prior is not None:
            prior = _checked_prior("prior", self.prior)
            if prior.ndim > 2 or (prior.ndim and prior.shape[-1] != len(support)):
                raise ValueError(
                    f"prior must be a number, one for each of the {len(support)} atoms, or "
                    f"arms × atoms, got shape {prior.shape}"
                )
            set_fields(self, prior=_immutable(prior))

    @cached_property
    def _domain(self) -> FiniteDomain:
        atoms = np.sort(self.support)
        listed = np.array2string(atoms, separator=", ", threshold=12, max_line_width=1000)
        rule = (
            f"DirichletModel takes only its support, {listed}. Add the reward to it, "
            "or use NonparametricModel"
        )
        return FiniteDomain(rule, atoms)

    @cached_property
    def _prior(self) -> Floats:
        size = len(self.support)
        prior = np.ones(size) * (1 / size if self.prior is None else np.array(self.prior))
        return np.ascontiguousarray(prior[..., np.argsort(self.support)])

    def _sample(
        self, rewards: Floats, draws: int, rng: Generator, arm: int
    ) -> tuple[Floats, Floats]:
        atoms, weights = super()._sample(rewards, draws, rng, arm)
        return np.array(self.support), weights[:, np.searchsorted(atoms, self.support)]


def _checked_prior(name: str, value: Any) -> Floats:
    prior = floats(name, value)
    if not prior.size:
        raise ValueError(f"{name} must hold a number, got {value!r}")
    everywhere(name, prior, prior > 0, "positive")
    everywhere(name, prior, prior >= _LEAST_PRIOR, f"at least {_LEAST_PRIOR}")
    return prior


def _immutable(array: Floats) -> Any:
    return tuple(map(_immutable, array)) if array.ndim else float(array)


class FinitePosterior(NamedTuple):
    risk: CompiledRisk
    reach: float  # ρ reads no quantile above this level
    atoms: Floats
    counts: Floats  # arms × atoms
    concentration: Floats  # the prior and the counts
    totals: Floats  # of each arm's concentration
    weights: Floats  # scratch


@kernel
def _count_atoms(atoms: Floats, rewards: Floats, counts: Floats) -> None:
    for row in range(len(rewards)):
        counts[nearest_atom(atoms, rewards[row])] += 1


@absorb.register(FinitePosterior)
def _absorb(posterior: FinitePosterior, row: Row) -> None:
    arm, atom = row.arm, nearest_atom(posterior.atoms, row.reward)
    posterior.counts[arm, atom] += row.count
    posterior.concentration[arm, atom] += row.count
    posterior.totals[arm] += row.count


@fitted_rho.register(FinitePosterior)
def _fitted_rho(posterior: FinitePosterior, ledger: Ledger, arm: int) -> float:
    for atom in range(len(posterior.atoms)):
        posterior.weights[atom] = posterior.counts[arm, atom] / ledger.arms[arm].observed
    return rho_of_atoms(posterior.risk, posterior.atoms, posterior.weights)


@draw_scores.register(FinitePosterior)
def _draw_scores(
    posterior: FinitePosterior, ledger: Ledger, drawing: Any, rng: Generator, winner_only: bool
) -> None:
    for arm in range(len(drawing)):
        if drawing[arm]:
            used = _draw_weights(posterior, arm, rng)
            rho = rho_of_atoms(posterior.risk, posterior.atoms[:used], posterior.weights[:used])
            ledger.scores[arm] = max(ledger.scores[arm], rho)


@inline
def _draw_weights(posterior: FinitePosterior, arm: int, rng: Generator) -> int:
    """Draw the weights of as many of the lowest atoms as ρ reads, and return that number.

    The atoms above share one weight, which is split only if the tail turns out to reach them.
    """
    concentration, weights = posterior.concentration[arm], posterior.weights
    atoms, total = len(weights), posterior.totals[arm]
    if atoms == 2 and total >= 2:  # the Beta model, whose draw cannot underflow
        lower, upper = draw_gamma(concentration[0], rng), draw_gamma(concentration[1], rng)
        weights[0], weights[1] = lower / (lower + upper), upper / (lower + upper)
        return atoms
    head, below = 0, 0.0
    while head < atoms - 1 and below < 1.25 * posterior.reach * total:
        weights[head] = concentration[head]
        below += concentration[head]
        head += 1
    weights[head] = concentration[head:].sum()
    draw_dirichlet(weights[: head + 1], 1.0, rng, weights[: head + 1])
    if head == atoms - 1 or 1 - weights[head] > posterior.reach + 1e-9:
        return head + 1
    draw_dirichlet(concentration[head:], weights[head], rng, weights[head:])
    return atoms
