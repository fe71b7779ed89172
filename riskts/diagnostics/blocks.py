"""The nonparametric posterior on few atoms, for reports. Decisions never use it.

Neighbouring rewards merge into a block at their mean. The blocks' masses are Dirichlet(counts),
exactly, so all that is lost is the spread within a block.
"""

import math

import numpy as np

from riskts._checks import Floats, Integers
from riskts.risks import Evaluator, Risk
from riskts.risks.custom import Functional

EXACT_UP_TO = 3000
"""The most distinct rewards within ρ's reach that are all kept single."""
_SINGLE_AT_EACH_END = 64


def merge_into_blocks(atoms: Floats, risk: Risk) -> tuple[Floats, Floats]:
    """Return ascending values and the number of `atoms` that each stands for."""
    values, counts = np.unique(atoms, return_counts=True)
    ends = np.cumsum(counts)

    # What ρ cannot reach is one block on each side, at no loss.
    low, high = Evaluator(risk).window
    reach = _ranks_near(low, len(atoms), 8)[0] - 24, _ranks_near(high, len(atoms), 8)[1] + 24
    first, last = np.searchsorted(ends, reach)
    if min(last, len(values)) - first <= EXACT_UP_TO:
        cuts = np.arange(first, last + 1)
    else:
        cuts = _cuts(values, counts, risk)
    starts = np.unique(np.r_[0, np.clip(np.r_[first, cuts, last + 1], first, last + 1)])
    starts = starts[starts < len(values)]

    sizes = np.add.reduceat(counts, starts)
    # Measured from each block's lowest value, so that a block of one value stays that value.
    above = values - np.repeat(values[starts], np.diff(starts, append=len(values)))
    return values[starts] + np.add.reduceat(above * counts, starts) / sizes, sizes.astype(float)


def _ranks_near(level: float, size: int, deviations: float) -> tuple[float, float]:
    """Where a drawn quantile falls: its rank is binomial.

    By Bernstein's inequality it strays by more than 8 deviations plus 24 with chance under 1e-13.
    """
    spread = deviations * math.sqrt(size * level * (1 - level))
    return size * level - spread, size * level + spread


def _cuts(values: Floats, counts: Integers, risk: Risk) -> Integers:
    """The positions in `values` at which blocks start."""
    ends = np.cumsum(counts)
    size = int(ends[-1])
    parts = [part for _, part in Evaluator(risk).terms]

    # Even in the angle, blocks are equally wide against the posterior's spread at every level.
    # A user's functional may jump anywhere, so it gets narrower ones.
    blocks = 4096 if any(isinstance(part, Functional) for part in parts) else 512
    ranks = [size * np.sin(np.linspace(0, np.pi / 2, blocks)) ** 2]
    tail = np.geomspace(_SINGLE_AT_EACH_END, size / 2, 128)
    ranks += [tail, size - tail]
    # A quantile moves within a sliver of the ranks, and a step must not fall inside a block.
    for level in {level for part in parts for level in Evaluator(part).window} - {0, 1}:
        ranks.append(np.linspace(*_ranks_near(level, size, 4), 256))
    steps = [part.threshold for part in parts if hasattr(part, "threshold")]

    outermost = np.arange(_SINGLE_AT_EACH_END + 1)
    frequent = np.flatnonzero(counts > size / blocks)
    across_gaps = np.linspace(values[0], values[-1], 128)
    return np.concatenate(
        [
            np.searchsorted(ends, np.concatenate(ranks)),
            np.searchsorted(values, np.r_[steps, across_gaps]),
            outermost,
            len(values) - outermost,
            frequent,
            frequent + 1,
        ]
    )
