"""ArviZ's ECDF plot, on Axes of ours. Draws pile up on atoms, which a density would smear."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from riskts._checks import Floats

_POINTS = 600
_HIDDEN: Any = (
    "credible_interval",
    "point_estimate",
    "point_estimate_text",
    "title",
    "remove_axis",
)


def draw_ecdfs(ax: Axes, samples: Floats, view: tuple[float, float], **line: Any) -> list[Line2D]:
    """Draw the distribution function of each row of `samples`, right across `view`."""
    import arviz_plots  # it takes seconds to load

    # ArviZ spreads its points over each row's range: keep them off what lies out of view.
    slack = 0.01 * (view[1] - view[0])
    low, high = view[0] - slack, view[1] + slack
    data = xr.Dataset(
        {"value": (("row", "draw"), np.clip(samples, low, high))}, {"row": range(len(samples))}
    )
    canvas = xr.DataTree(xr.Dataset({"figure": _boxed(ax.figure), "plot": _boxed(ax)}))
    drawn_before = len(ax.lines)
    arviz_plots.plot_dist(
        data,
        sample_dims=["draw"],
        kind="ecdf",
        plot_collection=arviz_plots.PlotCollection(
            data, canvas, aes={"overlay": ["row"]}, backend="matplotlib"
        ),
        visuals=dict.fromkeys(_HIDDEN, False),
        stats={"dist": {"npoints": _POINTS}},
    )
    curves = list(ax.lines[drawn_before:])
    for curve in curves:
        # ArviZ starts on top of the first step, which leaves nothing of a constant sample.
        x, y = curve.get_data()
        curve.set(data=(np.r_[low, x, high], np.r_[0, y, 1]), drawstyle="steps-post", **line)
    ax.set(xlim=view, ylim=(-0.03, 1.03), yticks=[0, 0.5, 1])
    return curves


def _boxed(thing: object) -> Any:
    return (), np.array(thing, dtype=object)
