"""The true ρ of an arm, with the error of computing it."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from riskts._checks import Floats
from riskts.arms import Arm, Bandit
from riskts.arms.base import Atoms

if TYPE_CHECKING:
    from riskts.risks.base import Risk

_ROUNDING = 1e-14
_AIM = 1e-8
_PROMISE = 1e-6
_MOST_ATOMS = 1 << 21


class Estimate(NamedTuple):
    value: float
    error: float


class NoTrueValueError(ValueError):
    """A true ρ is infinite, undefined, or out of the reach of floating point."""


def true_gaps(bandit: Bandit, risk: "Risk") -> tuple[Floats, Floats]:
    """Each arm's true ρ and its distance from the best, which is 0 within their errors."""
    estimates = []
    for label, arm in zip(bandit.labels, bandit.arms, strict=True):
        try:
            estimates.append(risk._of_arm(arm))
        except NoTrueValueError as error:
            raise ValueError(f"arm {label!r}: {error}") from None
    rho, errors = np.array(estimates).T.copy()
    gap = rho.max() - rho
    gap[gap <= errors + errors[rho.argmax()]] = 0.0
    return rho, gap


def of_atoms(risk: "Risk", atoms: Atoms) -> Estimate:
    """The error is what rounding the values would do, which also covers cancellation."""
    values, weights = atoms
    nudged = np.array((values, values + _ROUNDING * np.abs(values)))
    value, moved = risk._of_rows(nudged, np.array((weights, weights))).tolist()
    if math.isinf(value):
        raise NoTrueValueError(f"{risk!r} is infinite ({value}) on this arm")
    return Estimate(value, abs(moved - value) + 100 * _ROUNDING * abs(value))


def by_refinement(risk: "Risk", arm: Arm) -> Estimate:
    """Evaluate ρ on ever finer grids, and extrapolate to cells of no width (Richardson)."""
    grids = arm._grids(risk._kinks(arm))
    coarse, fine = of_atoms(risk, grids(32)), of_atoms(risk, grids(64))
    return Estimate(fine.value + (fine.value - coarse.value) / 3, _AIM * abs(fine.value))
