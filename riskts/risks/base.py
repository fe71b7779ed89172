"""What every risk functional can do."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from riskts._checks import Floats, floats
from riskts._native import numbers_read
from riskts.risks.compiled import (
    ON_ATOMS,
    ON_NORMAL,
    CompiledRisk,
    NotANumberError,
    rho_of_normals,
    rho_of_rows,
)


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
        values = floats("values", values)
        weights = np.ones_like(values) if weights is None else floats("weights", weights)
        order = np.argsort(values)
        rows = np.atleast_2d(weights[..., order] / weights.sum(-1, keepdims=True))
        out = np.empty(len(rows))
        with self._naming_errors():
            rho_of_rows(self._compile(), values[None, order], np.ascontiguousarray(rows), out)
        return out if weights.ndim > 1 else float(out[0])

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
            rho_of_normals(self._compile(normal=True), means, sds, out)
        return out

    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
        """Put this functional's name on the errors that kernels raise without one."""
        try:
            yield
        except NotANumberError:
            raise ValueError(f"{self!r} returned NaN; a functional must return a number") from None


def check_risk(risk: Any) -> Risk:
    if not isinstance(risk, Risk):
        raise TypeError(
            f"risk must be a functional such as CVaR(0.1), got {risk!r}; "
            "wrap your own function in @riskts.functional"
        )
    return risk
