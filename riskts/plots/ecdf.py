"""Distribution functions. Draws pile up on atoms, which a density would smear."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from riskts._checks import Floats

_MOST_STEPS = 600  # `Axes.ecdf` would put every draw in the file


def draw_ecdfs(ax: Axes, samples: Floats, view: tuple[float, float], **line: Any) -> None:
    """Draw the distribution function of each row of `samples`, right across `view`."""
    slack = 0.01 * (view[1] - view[0])
    low, high = view[0] - slack, view[1] + slack
    size = samples.shape[1]
    ranks = np.linspace(0, size - 1, min(size, _MOST_STEPS)).round().astype(int)
    for sample in np.sort(np.clip(samples, low, high)):
        steps = np.unique(sample[ranks])
        shares = sample.searchsorted(steps, "right") / size
        ax.step(np.r_[low, steps, high], np.r_[0, shares, 1], where="post", **line)
    ax.set(xlim=view, ylim=(-0.03, 1.03), yticks=[0, 0.5, 1])
