"""What the rest of riskts may ask of a functional, beyond its public methods."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import numpy as np

from riskts._checks import Floats
from riskts.arms import Arm, Bandit
from riskts.risks.base import Risk
from riskts.risks.brackets import Bracketing
from riskts.risks.compiled import CompiledRisk, rho_if_in_order
from riskts.risks.truth import Estimate, NoTrueValueError


@dataclass(frozen=True)
class Evaluator:
    """The engine's side of a functional. On `Risk` these members are private: users see that."""

    risk: Risk

    @property
    def window(self) -> tuple[float, float]:
        """The levels of the quantile function that ρ reads."""
        return self.risk._window

    @property
    def tail_mean(self) -> float | None:
        """α if ρ is the mean of the worst α."""
        return self.risk._tail_mean

    @property
    def of_two_moments(self) -> bool:
        """Whether any distribution has the ρ of the normal with its mean and variance."""
        return self.risk._of_two_moments

    @property
    def tail_level(self) -> float | None:
        """The smallest `alpha` of any CVaR, UpperCVaR, VaR or EVaR term."""
        return self.risk._tail_level

    @property
    def interpreted(self) -> bool:
        """Whether evaluating ρ takes the GIL."""
        return self.risk._interpreted

    @property
    def terms(self) -> list[tuple[float, Risk]]:
        """ρ as a sum of (coefficient, functional) terms, none of them a sum itself."""
        return self.risk._parts()

    def compile(self, *, normal: bool = False) -> CompiledRisk:
        """ρ as `rho_of_atoms` takes it, or with `normal` as `rho_of_normal` does."""
        return self.risk._compile(normal=normal)

    @property
    def bracketing(self) -> Bracketing | None:
        """ρ as `bracket_of` takes it, if it can be bracketed."""
        return self.risk._bracketing

    def of_rows(self, values: Floats, weights: Floats) -> Floats:
        """ρ of each row of `weights`, unchecked. They sum to 1, and the rows of `values` ascend."""
        return self.risk._of_rows(values, weights)

    def of_drawn(self, values: Any, weights: Any) -> Floats:
        """`risk(values, weights)` for two tables, with far less overhead if they are in order."""
        if _is_plain(values) and _is_plain(weights) and values.shape[1] == weights.shape[1] > 0:
            out, shares = np.empty(max(len(values), len(weights))), np.empty(values.shape[1])
            try:
                if rho_if_in_order(self.risk._compile(), values, weights, shares, out):
                    return out
            except Exception:
                with self.naming_errors():  # only now, since entering takes a microsecond
                    raise
        return self.risk(values, weights)

    def of_normals(self, means: Floats, sds: Floats) -> Floats:
        """ρ of N(means[i], sds[i]²) for each i."""
        return self.risk._of_normals(means, sds)

    def naming_errors(self) -> AbstractContextManager[None]:
        """Put the functional's name on the errors that kernels raise without one."""
        return self.risk._naming_errors()


def _is_plain(table: Any) -> bool:
    return type(table) is np.ndarray and table.dtype == np.float64 and table.flags.carray


def true_gaps(
    bandit: Bandit, risk: Risk, known: dict[Arm, Estimate] | None = None
) -> tuple[Floats, Floats]:
    """Each arm's true ρ and its distance from the best, which is 0 within their errors.

    Calls that share `known` work out equal arms once.
    """
    known = {} if known is None else known
    for label, arm in zip(bandit.labels, bandit.arms, strict=True):
        try:
            known[arm] = known.get(arm) or risk._of_arm(arm)
        except NoTrueValueError as error:
            raise ValueError(f"arm {label!r}: {error}") from None
    rho, errors = np.array([known[arm] for arm in bandit.arms]).T.copy()
    gap = rho.max() - rho
    gap[gap <= errors + errors[rho.argmax()]] = 0.0
    return rho, gap
