"""The normal distribution, as functionals meet it under the Gaussian model."""

import numpy as np

from riskts.arms.base import Atoms

# Evenly spaced atoms integrate smooth functions exactly, however far into the tail they look.
NODES = np.arange(-512, 513) / 40
WEIGHTS = np.exp(-(NODES**2) / 2)
WEIGHTS /= WEIGHTS.sum()
NODES.flags.writeable = WEIGHTS.flags.writeable = False


def normal_grid() -> Atoms:
    """The atoms that stand for N(0, 1) where a functional has no formula for it.

    They are 1,025, spaced 0.025 apart from −12.8 to 12.8, and weighted by the density.
    """
    return NODES, WEIGHTS
