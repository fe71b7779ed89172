"""Arms made from other arms."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from riskts._checks import Floats, number, set_fields
from riskts.arms.base import Arm, Atoms, Grids, merged
from riskts.arms.from_scipy import LatticeArm, as_arm
from riskts.arms.scipy_pickling import reduce_call


@dataclass(frozen=True, repr=False)
class Clipped(Arm):
    """An arm whose rewards below `low` become `low`, and those above `high` become `high`.

    Unlike truncation, this puts atoms on the two ends. One of them may be infinite.

    Examples:
        >>> from scipy import stats
        >>> Clipped(stats.norm(0.2, 0.3), 0, 1).bounds
        (0.0, 1.0)
    """

    distribution: Any = field(compare=False)
    low: float
    high: float
    _inner: Arm = field(init=False)

    def __post_init__(self) -> None:
        low = -math.inf if self.low == -math.inf else number("low", self.low, "finite or -inf")
        high = math.inf if self.high == math.inf else number("high", self.high, "finite or inf")
        if low > high:
            raise ValueError(f"low must be at most high, got low={low} and high={high}")
        set_fields(self, low=low, high=high, _inner=as_arm(self.distribution))

    def __repr__(self) -> str:
        return f"Clipped({self._inner!r}, {self.low}, {self.high})"

    def __reduce__(self) -> tuple[Any, ...]:
        return reduce_call(type(self), self.distribution, self.low, self.high)

    @property
    def bounds(self) -> tuple[float, float]:
        low, high = self._clip(np.array(self._inner.bounds)).tolist()
        return low, high

    @cached_property
    def atoms(self) -> Atoms | None:
        low, high = self.bounds
        if low == high:
            return merged(np.array([low]), np.ones(1))
        if self._inner.atoms is not None:
            values, weights = self._inner.atoms
            return merged(self._clip(values), weights)
        inside = _atoms_inside(self._inner, low, high)
        if inside is None:
            return None
        values = np.concatenate(([low], inside[0], [high]))
        weights = np.concatenate(([self.cdf(low)], inside[1], [self._at_least(high)]))
        return merged(values, weights / weights.sum())

    def sample(self, size: int, rng: np.random.Generator) -> Floats:
        return self._clip(self._inner.sample(size, rng))

    def cdf(self, x: Any) -> Floats:
        ends = [np.less(x, self.low), np.greater_equal(x, self.high)]
        return np.select(ends, [0.0, 1.0], self._inner.cdf(self._clip(x)))

    def quantile(self, levels: Any) -> Floats:
        return self._clip(self._inner.quantile(levels))

    def identity(self) -> str:
        return f"Clipped({self._inner.identity()}, {self.low}, {self.high})"

    def lasting_identity(self) -> str:
        return f"Clipped({self._inner.lasting_identity()}, {self.low}, {self.high})"

    def _at_least(self, x: Any) -> Floats:
        ends = [np.greater(x, self.high), np.less_equal(x, self.low)]
        return np.select(ends, [0.0, 1.0], self._inner._at_least(self._clip(x)))

    def _upper_quantile(self, levels: Any) -> Floats:
        return self._clip(self._inner._upper_quantile(levels))

    def _grids(self, kinks: Sequence[float]) -> Grids:
        grids = self._inner._grids([*kinks, *filter(math.isfinite, (self.low, self.high))])

        def clipped(parts: int, low: float, high: float) -> Atoms:
            values, weights = grids(parts, low, high)
            return merged(self._clip(values), weights)

        return clipped

    @property
    def _decay_rates(self) -> tuple[float, float]:
        lower, upper = np.where(np.isinf(self.bounds), self._inner._decay_rates, np.inf).tolist()
        return lower, upper

    def _clip(self, x: Any) -> Floats:
        return np.clip(x, self.low, self.high)


@dataclass(frozen=True, repr=False)
class Negated(Arm):
    """The arm that pays −X: how a cost or a latency X becomes a reward.

    Examples:
        >>> from scipy import stats
        >>> Negated(stats.expon()).bounds
        (-inf, 0.0)
    """

    distribution: Any = field(compare=False)
    _inner: Arm = field(init=False)

    def __post_init__(self) -> None:
        set_fields(self, _inner=as_arm(self.distribution))

    def __repr__(self) -> str:
        return f"Negated({self._inner!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return reduce_call(type(self), self.distribution)

    @property
    def bounds(self) -> tuple[float, float]:
        low, high = self._inner.bounds
        return 0.0 - high, 0.0 - low

    @cached_property
    def atoms(self) -> Atoms | None:
        return None if self._inner.atoms is None else merged(*_mirrored(self._inner.atoms))

    def sample(self, size: int, rng: np.random.Generator) -> Floats:
        return 0.0 - self._inner.sample(size, rng)

    def cdf(self, x: Any) -> Floats:
        return self._inner._at_least(np.negative(x))

    def quantile(self, levels: Any) -> Floats:
        return 0.0 - self._inner._upper_quantile(levels)

    def identity(self) -> str:
        return f"Negated({self._inner.identity()})"

    def lasting_identity(self) -> str:
        return f"Negated({self._inner.lasting_identity()})"

    def _at_least(self, x: Any) -> Floats:
        return self._inner.cdf(np.negative(x))

    def _upper_quantile(self, levels: Any) -> Floats:
        return 0.0 - self._inner.quantile(levels)

    def _grids(self, kinks: Sequence[float]) -> Grids:
        grids = self._inner._grids([-kink for kink in kinks])
        return lambda parts, low, high: _mirrored(grids(parts, -high, -low))

    @property
    def _normal(self) -> tuple[float, float] | None:
        normal = self._inner._normal
        return None if normal is None else (-normal[0], normal[1])

    @property
    def _decay_rates(self) -> tuple[float, float]:
        return self._inner._decay_rates[::-1]

    @property
    def _smooth(self) -> bool:
        return self._inner._smooth


def _mirrored(atoms: Atoms) -> Atoms:
    values, weights = atoms
    return 0.0 - values[::-1], weights[::-1].copy()


def _atoms_inside(arm: Arm, low: float, high: float) -> Atoms | None:
    """The atoms strictly between `low` and `high`, if they are few and nothing else is there."""
    if isinstance(arm, Negated):
        atoms = _atoms_inside(arm._inner, -high, -low)
        return None if atoms is None else _mirrored(atoms)
    if isinstance(arm, Clipped):
        return _atoms_inside(arm._inner, low, high)
    if isinstance(arm, LatticeArm) and math.isfinite(high - low):
        first, last = arm.integer_below([low, np.nextafter(high, -np.inf)])
        return arm.atoms_between(first + 1, last)
    return None
