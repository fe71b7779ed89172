"""The cells that an arm missed, filled with its other rows, shifted by the effects of blocks."""

import numpy as np
from numpy.random import Generator
from scipy import sparse

from riskts._checks import Floats
from riskts.evidence.additive import AdditiveFit
from riskts.evidence.cells import Cells
from riskts.evidence.ends import END_COUNT, Ends
from riskts.evidence.sample import Sample, Support, bins_of_masses, sums

_MOST_GROUPS = 256
_ATOMS_IN_ALL, _LEAST_ATOMS, _MOST_ATOMS = 1024, 8, 128


class Filling:
    """One arm's missing cells. If they are very many, those of like effect go together."""

    def __init__(self, cells: Cells, fit: AdditiveFit, arm: int, support: Support) -> None:
        self._support = support
        missing = np.flatnonzero(~cells.present[arm])
        missing = missing[np.argsort(fit.effects[missing], kind="stable")]
        groups = bins_of_masses(cells.mix[missing], _MOST_GROUPS)
        shape = groups[-1] + 1, cells.n_blocks
        self._members = sparse.csr_array((np.ones(len(missing)), (groups, missing)), shape)

        rows = cells.arms[arm]
        weights = rows.counts * cells.weight_by_block(arm)[rows.blocks]
        weights *= cells.effective[arm] / weights.sum()
        if support.atoms is None:
            residuals = Sample.of(rows.rewards - fit.effects[rows.blocks], weights)
            atoms = int(np.clip(_ATOMS_IN_ALL // shape[0], _LEAST_ATOMS, _MOST_ATOMS))
            centre = np.average(residuals.values, weights=residuals.counts)
            residuals = residuals._replace(values=residuals.values - centre)
            self._shape, self._ends = _on_few_atoms(residuals, atoms), Ends.of(residuals, Support())
        else:
            self._shape = support.on_atoms(rows.rewards, weights)
        self.atoms = shape[0] * len(self._shape.values)

    def expected(self, mix: Floats, means: Floats) -> Sample:
        """The cells together, given each block's share and the arm's mean in it."""
        values, weights = self._placed(mix[:, None], means[:, None], self._shape.counts[None], None)
        held = weights.ravel() > 0
        return Sample(values.ravel()[held], weights.ravel()[held])

    def draw(
        self, mix: Floats, means: Floats, rng: Generator, *, with_ends: bool
    ) -> tuple[Floats, Floats]:
        """Values and weights by draw, given blocks × draws. A finite support's values are one row.

        `with_ends` adds an atom beyond each end of the residuals, as a plain arm's rewards get.
        """
        draws, (values, counts) = mix.shape[1], self._shape
        weights = rng.standard_gamma(counts, (draws, len(counts)))
        if not with_ends:
            return self._placed(mix, means, weights, None)
        low, high = rng.standard_gamma(END_COUNT, (2, draws, 1))
        values = self._ends.around(values, rng.standard_exponential((draws, 2)))
        return self._placed(mix, means, weights, (values, np.hstack([low, weights, high])))

    def _placed(
        self, mix: Floats, means: Floats, weights: Floats, widened: tuple[Floats, Floats] | None
    ) -> tuple[Floats, Floats]:
        """The shape under `weights`, moved to each cell's mean. `widened` then takes its place."""
        shares, values = (self._members @ mix).T, self._shape.values
        targets = (self._members @ (mix * means)).T / shares
        shifts = targets - (weights @ values / weights.sum(axis=1))[:, None]
        values, weights = widened or (values, weights)
        weights = (weights / weights.sum(axis=1, keepdims=True))[:, None]
        if self._support.atoms is not None:
            weights = _moved_up(values, weights.repeat(shifts.shape[1], 1), shifts.clip(min=0))
            weights = _moved_up(-values[::-1], weights[..., ::-1], (-shifts).clip(min=0))[..., ::-1]
            return values, np.einsum("dg,dga->da", shares, weights)
        shifted = shifts[..., None] + np.atleast_2d(values)[:, None]
        shifted = shifted.clip(self._support.low, self._support.high)
        return shifted.reshape(len(shares), -1), (shares[..., None] * weights).reshape(
            len(shares), -1
        )


def _on_few_atoms(centred: Sample, most: int) -> Sample:
    """Neighbours merged at their mean, and then spread out to keep the variance."""
    values, counts = centred
    bins = bins_of_masses(counts, most)
    sizes = sums(bins, counts, 0)
    means = sums(bins, counts * values, 0) / sizes
    kept = sizes @ means**2
    return Sample(means * np.sqrt(counts @ values**2 / kept) if kept else means, sizes)


def _moved_up(atoms: Floats, weights: Floats, gains: Floats) -> Floats:
    """Move an equal share of each atom's mass to the next, until the mean has gained so much."""
    gaps, weights = np.diff(atoms), weights.copy()
    for _ in gaps:
        whole_step = weights[..., :-1] @ gaps
        share = np.minimum(gains, whole_step) / np.where(whole_step > 0, whole_step, 1)
        moved = share[..., None] * weights[..., :-1]
        weights[..., :-1] -= moved
        weights[..., 1:] += moved
        gains = (gains - whole_step).clip(min=0)
        if not (share == 1).any():
            break
    return weights
