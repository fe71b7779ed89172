"""What the theorems promise for UCB, CVaR-UCB and ρ-LCB: bounds on the expected regret.

Each function raises where its theorem does not hold. T is the horizon, K the number of arms and Δ
an arm's gap; sums over 1/Δ leave out the best arms.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

import riskts as rt
from baselines._checks import spreads, whole_number

_ROUNDING = 1e-12
_TRUE_RHO_ERROR = 1e-5
_TILTS = (0.05, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0)  # values of θσ at which sub-Gaussianity is checked


def ucb_bound(
    bandit: rt.Bandit, horizon: int, *, sigma: float | tuple[float, ...], delta: float | None
) -> float:
    """(2 + 1/T) ΣΔ + 16 ln T · Σ σ²/Δ, for δ = 1/T² and σ-sub-Gaussian arms."""
    horizon = _check_problem(bandit, horizon)
    _check_delta(delta, horizon)
    gaps = rt.gaps(bandit, rt.Mean()).to_numpy()
    hardness = _sum_over_gaps(_checked_sigmas(bandit, sigma) ** 2, gaps)
    return float((2 + 1 / horizon) * gaps.sum() + 16 * math.log(horizon) * hardness)


def cvar_ucb_bound(
    bandit: rt.Bandit,
    horizon: int,
    *,
    alpha: float,
    bounds: tuple[float, float],
    delta: float | None,
    kind: str | None = None,
) -> float:
    """The bounds of Tamkin, Keramati, Dann & Brunskill (2019), for δ = 1/T² and a width W.

    `kind="gaps"` is Σ 4W² ln(√2 T)/(α²Δ) + 3ΣΔ, `kind="worst-case"` is
    (4W/α)√(TK ln(√2 T)) + 3KW, and None is the smaller of the two.
    """
    horizon = _check_problem(bandit, horizon)
    _check_delta(delta, horizon)
    if kind not in (None, "gaps", "worst-case"):
        raise ValueError(f"kind must be 'gaps', 'worst-case' or None (the smaller), got {kind!r}")
    _check_within(bandit, bounds)
    gaps = rt.gaps(bandit, rt.CVaR(alpha)).to_numpy()
    width, log_term, n_arms = bounds[1] - bounds[0], math.log(math.sqrt(2) * horizon), len(gaps)
    by_kind = {
        "gaps": _sum_over_gaps(4 * (width / alpha) ** 2 * log_term, gaps) + 3 * gaps.sum(),
        "worst-case": width * (4 / alpha * math.sqrt(horizon * n_arms * log_term) + 3 * n_arms),
    }
    return float(by_kind[kind] if kind else min(by_kind.values()))


def rho_lcb_bound(
    bandit: rt.Bandit,
    horizon: int,
    *,
    risk: rt.Risk,
    sigma: float | tuple[float, ...],
    lipschitz: float | None,
    scale: float,
) -> float:
    """5K ΣΔ + 4L²(32√(e ln T) + 256√2)² Σ σ²/Δ (Tan, Prashanth & Jagannathan 2022).

    It needs a scale of 1, σ-sub-Gaussian arms, and a ρ that is L-Lipschitz.
    """
    horizon = _check_problem(bandit, horizon)
    if scale != 1:
        raise ValueError(f"the bound is proved only for scale=1, got scale={scale}")
    gaps = rt.gaps(bandit, risk).to_numpy()
    if risk.lipschitz is None:
        raise ValueError(
            f"the bound is proved only for a functional with a Lipschitz constant, and {risk!r} "
            "has none; for your own, state it with @riskts.functional(lipschitz=...)"
        )
    if lipschitz is None:
        lipschitz = risk.lipschitz
    elif not lipschitz >= risk.lipschitz * (1 - _ROUNDING):
        raise ValueError(
            f"the bound is proved only for lipschitz of at least {risk.lipschitz}, the constant of "
            f"{risk!r}, got {lipschitz}; leave lipschitz at None"
        )
    width = lipschitz * (32 * math.sqrt(math.e * math.log(horizon)) + 256 * math.sqrt(2))
    hardness = _sum_over_gaps(_checked_sigmas(bandit, sigma) ** 2, gaps)
    return float(5 * len(gaps) * gaps.sum() + 4 * width**2 * hardness)


def _sum_over_gaps(numerators: Any, gaps: NDArray[np.float64]) -> float:
    return float(np.sum(numerators / np.where(gaps > 0, gaps, np.inf)))


def _check_problem(bandit: Any, horizon: Any) -> int:
    if not isinstance(bandit, rt.Bandit):
        raise TypeError(f"bandit must be a riskts.Bandit, got {bandit!r}")
    return whole_number("horizon", horizon)


def _check_delta(delta: float | None, horizon: int) -> None:
    proved = float(horizon) ** -2
    if delta is not None and not math.isclose(delta, proved):
        raise ValueError(
            f"the bound is proved only for delta = 1/horizon² = {proved:g}, got {delta}; "
            "leave delta at None"
        )


def _check_within(bandit: rt.Bandit, bounds: tuple[float, float]) -> None:
    (low, high), (lowest, highest) = bounds, bandit.bounds
    slack = _ROUNDING * max(abs(low), abs(high))
    if not (low - slack <= lowest and highest <= high + slack):
        raise ValueError(
            f"the bound is proved only for rewards within bounds={bounds}, but the arms pay from "
            f"{lowest} to {highest}; widen the bounds, or use riskts.Clipped"
        )


def _checked_sigmas(bandit: rt.Bandit, sigma: float | tuple[float, ...]) -> NDArray[np.float64]:
    """One σ for each arm, none of which the arm is seen to break."""
    if np.shape(spreads("sigma", sigma)) not in ((), (len(bandit.labels),)):
        raise ValueError(
            f"sigma must be a number, or one for each of the {len(bandit.labels)} arms, got {sigma}"
        )
    sigmas = np.full(len(bandit.labels), sigma, dtype=float)
    for label, arm, spread in zip(bandit.labels, bandit.arms, sigmas, strict=True):
        if not _seems_sub_gaussian(arm, spread):
            raise ValueError(
                f"the bound is proved only for σ-sub-Gaussian arms, and arm {label!r} is not, with "
                f"sigma={spread:g}; use a normal arm's standard deviation, or half the range of a "
                "bounded arm"
            )
    return sigmas


def _seems_sub_gaussian(arm: Any, sigma: float) -> bool:
    """Whether ln E exp(θ(X − E X)) ≤ θ²σ²/2 on a grid of θ. This can refute, but not prove."""
    low, high = arm.bounds
    if high - low <= 2 * sigma:  # Hoeffding's lemma
        return True
    mean = rt.Mean()(arm)
    slack = _TRUE_RHO_ERROR * (abs(mean) + sigma)
    try:
        return all(
            abs(rt.Entropic(sign * tilt / sigma)(arm) - mean) <= tilt * sigma / 2 + slack
            for tilt in _TILTS
            for sign in (1, -1)
        )
    except ValueError:  # the moment is infinite
        return False
