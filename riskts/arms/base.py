"""What the rest of the library asks of a reward distribution."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from riskts._checks import Floats, count

Atoms: TypeAlias = tuple[Floats, Floats]
"""Values, ascending, and their weights."""
Grids: TypeAlias = Callable[[int, float, float], Atoms]
"""Ever finer stand-ins for a distribution. From low to high, `grids(n, low, high)` errs as 1/n²."""


class Arm(ABC):
    """A distribution of rewards. `as_arm` makes one of anything that can be an arm."""

    @property
    @abstractmethod
    def bounds(self) -> tuple[float, float]:
        """The ends of the support, which may be infinite."""

    @property
    def atoms(self) -> Atoms | None:
        """The distinct values and their weights, zeros included, if they are finitely many."""
        return None

    @abstractmethod
    def sample(self, size: int, rng: np.random.Generator) -> Floats:
        """Independent rewards. Threads may share an arm, each with its own generator."""

    @abstractmethod
    def cdf(self, x: Any) -> Floats:
        """P(X ≤ x)."""

    @abstractmethod
    def quantile(self, levels: Any) -> Floats:
        """inf{x : P(X ≤ x) ≥ level}, within the bounds."""

    @abstractmethod
    def identity(self) -> str:
        """A string that is the same in every process, and differs between distributions."""

    def lasting_identity(self) -> str:
        """As `identity`, but by name where it would hold chances that SciPy computes."""
        return self.identity()

    def discretise(self, size: int) -> Atoms:
        """At most `size` atoms, each at the mean of the mass that it stands for.

        They are closer in the tails. An arm with no more than `size` atoms is returned exactly.
        """
        size = count("size", size)
        if self.atoms is not None and len(self.atoms[0]) <= size:
            return self.atoms
        values, weights = self.atoms or self._grids(())(max(16, size // 8), -math.inf, math.inf)
        levels = np.clip(np.cumsum(weights) - weights / 2, 0, 1)
        blocks = np.minimum(np.arccos(1 - 2 * levels) / np.pi * size, size - 1).astype(np.intp)
        masses, moments = _sums(blocks, weights), _sums(blocks, weights * values)
        held = masses > 0
        # Rounding must not move a mean off its block: a lone atom stays exactly where it was.
        lowest, highest = np.full(len(masses), np.inf), np.full(len(masses), -np.inf)
        np.minimum.at(lowest, blocks, values)
        np.maximum.at(highest, blocks, values)
        means = np.clip(moments[held] / masses[held], lowest[held], highest[held])
        return merged(means, masses[held])

    @abstractmethod
    def _at_least(self, x: Any) -> Floats:
        """P(X ≥ x): the mirror image of `cdf`, accurate in the upper tail."""

    @abstractmethod
    def _upper_quantile(self, levels: Any) -> Floats:
        """sup{x : P(X ≥ x) ≥ level}: the mirror image of `quantile`."""

    @abstractmethod
    def _grids(self, kinks: Sequence[float]) -> Grids:
        """Grids that are finest around the given rewards."""

    @property
    def _normal(self) -> tuple[float, float] | None:
        """The mean and standard deviation, if the arm is Gaussian."""
        return None

    @property
    def _decay_rates(self) -> tuple[float, float]:
        """For each tail, the λ at which it falls like exp(−λ|x|). Infinite if faster or unknown."""
        return math.inf, math.inf

    @property
    def _smooth(self) -> bool:
        """Whether the quantile function is quick and likely to be smooth."""
        return False


def merged(values: Floats, weights: Floats) -> Atoms:
    """Sort atoms, and add up the weights of equal ones. The result is read-only."""
    if (values[1:] > values[:-1]).all():
        values, weights = values + 0.0, weights.copy()
    else:
        values, position = np.unique(values + 0.0, return_inverse=True)  # + 0.0 turns −0 into 0
        weights = _sums(position, weights)
    values.flags.writeable = weights.flags.writeable = False
    return values, weights


def _sums(groups: Any, terms: Floats) -> Floats:
    return np.asarray(np.bincount(groups, terms), np.float64)
