"""What every risk functional can do."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from riskts._checks import Floats
from riskts._native import numbers_read
from riskts.arms import Arm, as_arm
from riskts.arms.discrete import check_values, check_weights
from riskts.arms.from_scipy import is_distribution
from riskts.risks.compiled import (
    ON_ATOMS,
    ON_NORMAL,
    CompiledRisk,
    NotANumberError,
    rho_of_normals,
    rho_of_rows,
)
from riskts.risks.truth import Estimate, by_refinement, of_atoms


class Risk:
    """A risk functional ρ: a score for a whole reward distribution. Higher is better."""

    @property
    def monotone(self) -> bool:
        """True only if moving mass upward never lowers ρ."""
        return True

    @property
    def lipschitz(self) -> float | None:
        """A Lipschitz constant for the Wasserstein-1 distance, if one is known."""
        return None

    def __call__(self, values: Any, weights: Any = None) -> Any:
        """ρ of a sample, of weighted atoms, or of a distribution.

        Args:
            values: Rewards in any order, along the last axis; or anything that can be an arm.
            weights: Their weights, at least 0 and normalised by their sum. Equal by default.

        Returns:
            A float, or an array over the leading axes of `values` and `weights`, which broadcast.
        """
        if is_distribution(values):
            if weights is not None:
                raise TypeError("weights go with values, got them with a distribution; drop them")
            return self._of_arm(as_arm(values)).value
        values = check_values("values", values)
        size = values.shape[-1]
        weights = np.full(size, 1 / size) if weights is None else check_weights(weights, size)
        try:
            shape = np.broadcast_shapes(values.shape, weights.shape)
        except ValueError:
            raise ValueError(
                "the leading axes of values and weights must broadcast, got the shapes "
                f"{values.shape} and {weights.shape}"
            ) from None
        weights = np.broadcast_to(weights, shape)
        if (values[..., 1:] < values[..., :-1]).any():
            order = np.argsort(values)
            values = np.take_along_axis(values, order, -1)
            weights = np.take_along_axis(weights, np.broadcast_to(order, shape), -1)
        if values.size > size:
            values = np.broadcast_to(values, shape)
        rho = self._of_rows(values.reshape(-1, size), weights.reshape(-1, size))
        return rho.reshape(shape[:-1]) if len(shape) > 1 else float(rho[0])

    # Compiled, with `self` a record of the numeric attributes that they name.

    def _on_atoms(self, values: Floats, weights: Floats) -> float:
        raise NotImplementedError

    def _on_normal(self, mean: float, sd: float) -> float:
        raise NotImplementedError

    # What the engine asks.

    @property
    def _window(self) -> tuple[float, float]:
        """The levels of the quantile function that ρ reads. Lazy draws refine only there."""
        return 0.0, 1.0

    @property
    def _tail_mean(self) -> float | None:
        """α if ρ is the mean of the worst α, which an ordered store gives in O(log n)."""
        return None

    @property
    def _interpreted(self) -> bool:
        """Whether evaluating ρ takes the GIL."""
        return False

    @property
    def _tail_level(self) -> float | None:
        """The smallest `alpha` of any CVaR, UpperCVaR or VaR term."""
        return None

    def _parts(self) -> list[tuple[float, "Risk"]]:
        """ρ as a sum of (coefficient, functional) terms, none of them a combination."""
        return [(1.0, self)]

    def _of_arm(self, arm: Arm) -> Estimate:
        return by_refinement(self, arm) if arm.atoms is None else of_atoms(self, arm.atoms)

    def _kinks(self, arm: Arm) -> list[float]:
        """The rewards at which ρ is not smooth, for this arm."""
        return [float(arm.quantile(level)) for level in set(self._window) - {0.0, 1.0}]

    def _of_rows(self, values: Floats, weights: Floats) -> Floats:
        """ρ of each row of `weights`. `values` ascend, in one row for all or one for each."""
        out = np.empty(len(weights))
        with self._naming_errors():
            rho_of_rows(self._compile(), _read_only(values), _read_only(weights), out)
        return out

    def _compile(self, *, normal: bool = False) -> CompiledRisk:
        """ρ as `rho_of_atoms` takes it, or with `normal` as `rho_of_normal` does."""
        hook, method = (
            (ON_NORMAL, type(self)._on_normal) if normal else (ON_ATOMS, type(self)._on_atoms)
        )
        return CompiledRisk(
            hook.bind(method, numbers_read(method, self), built_in=True), np.ones(1)
        )

    def _of_normals(self, means: Floats, sds: Floats) -> Floats:
        """ρ of N(means[i], sds[i]²) for each i."""
        out = np.empty(len(means))
        with self._naming_errors():
            rho_of_normals(self._compile(normal=True), _read_only(means), _read_only(sds), out)
        return out

    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
        """Put this functional's name on the errors that kernels raise without one."""
        try:
            yield
        except NotANumberError:
            raise ValueError(f"{self!r} returned NaN; a functional must return a number") from None


def _read_only(array: Floats) -> Floats:
    """One array type for every input, so that a kernel is compiled once."""
    view = np.require(array, np.float64, ["C", "A"]).view()
    view.flags.writeable = False
    return view


def check_risk(risk: Any) -> Risk:
    if not isinstance(risk, Risk):
        raise TypeError(
            f"risk must be a functional such as CVaR(0.1), got {risk!r}; "
            "wrap your own function in @riskts.functional"
        )
    return risk
