"""The figure of a simulation-based calibration."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from riskts._checks import Floats
from riskts.plots import style

_COVERAGE = 0.95
_MOST_POINTS = 100


def plot_calibration(
    tree: xr.DataTree, *, ax: Axes | None = None, arms: Iterable[Any] | None = None
) -> Axes:
    """Plot how far each arm's ranks are from uniform, as their ECDF less the uniform one.

    If the posterior is calibrated, all curves stay within the band in 95% of studies. A hump
    above it means that the posterior overrates ρ, and one below that it underrates it. A hump
    above and then one below mean intervals that are too narrow; the reverse, too wide.

    Args:
        tree: What `calibration` returned.
        ax: The Axes to draw on; by default those of a new figure.
        arms: Positions of the arms to show; by default the 20 furthest from uniform.

    Returns:
        The Axes.
    """
    if not isinstance(tree, xr.DataTree):
        raise TypeError(
            f"tree must be the DataTree that calibration returns, got a {type(tree).__name__}"
        )
    if "prior_sbc" not in tree.children or "draws" not in tree["prior_sbc"].attrs:
        raise ValueError(
            "tree must hold the group prior_sbc as calibration makes it, "
            f"got the groups {list(tree.children)}"
        )
    ranks = tree.children["prior_sbc"].dataset["rho"]
    ranks = ranks if "arm" in ranks.dims else ranks.expand_dims("arm")
    labels = ranks["arm"].values.tolist()
    by_arm = np.sort(ranks.transpose("arm", ...).values.reshape(len(labels), -1))
    runs, possible = by_arm.shape[1], int(tree["prior_sbc"].attrs["draws"]) + 1

    # ArviZ's plot_ecdf_pit scales ranks by the largest seen, which hides ranks that are all low.
    cuts = np.linspace(0, possible, min(possible, _MOST_POINTS) + 1).round()
    uniform = cuts / possible
    excess = np.array([np.searchsorted(row, cuts) for row in by_arm]) / runs - uniform
    looks = style.choose_arms(labels, np.abs(excess).max(axis=1), arms)
    low, high = _band(runs, uniform, len(labels) if arms is None else len(looks))

    names = [*(look.name for look in looks), f"Calibrated ({_COVERAGE:.0%})"]
    ax = style.one_panel(ax, max(3.6, style.legend_height(names)))
    band = ax.fill_between(uniform, low, high, color="#E8E8E8", linewidth=0)
    curves = [
        ax.plot(uniform, excess[look.position], label=look.name, **look.line)[0] for look in looks
    ]
    ax.set_xlim(0, 1)
    style.label_axes(
        ax, "Rank of the true ρ among the posterior draws", "ECDF of ranks − uniform ECDF"
    )
    title = style.arms_heading(looks, len(labels))
    style.add_legend(ax, [*curves, band], names, title=title, handlelength=3)
    return ax


def _band(runs: int, uniform: Floats, curves: int) -> tuple[Floats, Floats]:
    """ArviZ's simultaneous band for an ECDF, widened to hold `curves` independent ones at once."""
    from arviz_stats import ecdf_utils  # it takes seconds to load

    # The band is simulated, and a simulation cannot see far into its own tail.
    simulated = min(curves, style.MOST_ARMS)
    inner, rng = uniform[1:-1], np.random.default_rng(0)
    pointwise = ecdf_utils.simulate_confidence_bands(
        runs, 1, inner, _COVERAGE ** (1 / simulated), max(1000, 200 * simulated), rng
    )
    pointwise = 1 - (1 - pointwise) * simulated / curves
    low, high = ecdf_utils.get_pointwise_confidence_band(pointwise, runs, inner)
    return np.pad(low - inner, 1), np.pad(high - inner, 1)
