"""The Bayesian bootstrap of all arms at once, where rows have blocks or units.

Within a cell, each unit has one Gamma(1) weight, which all arms share. Without units each reward
has its own. The cells are then mixed in shares that are drawn once for all arms.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import sparse

from riskts._checks import Floats, Integers
from riskts.evidence.arms import Evidence
from riskts.evidence.cells import Cells
from riskts.evidence.merging import EXACT_UP_TO, SINGLE_AT_EACH_END, grid_over
from riskts.evidence.sample import Sample, bins_by_level, sums
from riskts.risks import Risk

MOST_UNITS = 1024
"""More are dealt at random into this many groups, which moves an interval's width by about 2%."""
_PIECES_AN_ARM, _LEAST_PIECES_A_CELL = 1000, 24
_WEIGHTS_AT_ONCE = 2**20


class Resampled(NamedTuple):
    """Draws of one arm's distribution. `values` ascend, in one row for all or one for each."""

    values: Floats
    weights: Floats


class Pieces(NamedTuple):
    """An arm's rows in the pieces that get one weight each. A piece lies within one cell."""

    blocks: Integers
    rewards: Floats  # how many each piece holds
    means: Floats
    unit_groups: Integers | None
    by_block: Any  # blocks × pieces: adds up the pieces of each cell
    grid: Floats
    on_grid: Any  # pieces × grid: how each piece's weight spreads over the grid


class Resampler:
    """Draws each arm's distribution over the common mix of blocks. It adds no prior."""

    def __init__(self, evidence: Evidence, cells: Cells, risk: Risk, *, with_ends: bool) -> None:
        """`with_ends` is for the filled cells: see `Filling.draw`."""
        self._evidence, self._cells, self._with_ends = evidence, cells, with_ends
        # A fixed deal, so that the draws follow from the rows and the caller's generator alone.
        groups = np.random.default_rng(0).permutation(cells.n_units) % MOST_UNITS
        self._pieces = {
            arm: _pieces_of(evidence, cells, arm, risk, groups)
            for arm in np.flatnonzero(cells.tried).tolist()
        }
        # Resampling the blocks makes up the variance that a Dirichlet draw of a small cell lacks.
        smallest = np.where(cells.present, cells.sizes, np.inf).min(axis=0)
        self._block_shapes = (1 + smallest) / 2
        # Where a cell is one unit its weight cancels within the cell, so the block takes it on.
        self._lone_units = np.full(cells.n_blocks, -1)
        for arm, pieces in self._pieces.items():
            if pieces.unit_groups is not None:
                lone = cells.sizes[arm, pieces.blocks] == 1
                self._lone_units[pieces.blocks[lone]] = pieces.unit_groups[lone]

        atoms = sum(len(pieces.grid) for pieces in self._pieces.values())
        atoms += sum(filling.atoms for filling in evidence.fillings.values())
        widest = max(len(pieces.blocks) for pieces in self._pieces.values())
        self.draws_at_once = max(_WEIGHTS_AT_ONCE // max(atoms, widest, cells.present.size), 1)

    def draw(self, draws: int, rng: Generator) -> dict[int, Resampled]:
        """Draws of the arms that have rows, by position."""
        cells, fit = self._cells, self._evidence.fit
        units = rng.standard_exponential((min(cells.n_units, MOST_UNITS), draws))
        mix = self._draw_mix(units, rng)
        means = np.zeros((*cells.present.shape, draws if fit else 0))
        drawn = {}
        for arm, pieces in self._pieces.items():
            if cells.n_blocks == 1 and pieces.unit_groups is not None:
                drawn[arm] = _draw_one_cell(pieces, units)
                continue
            weights = self._draw_within_cells(pieces, units, rng)
            if fit:
                means[arm] = pieces.by_block @ (weights * pieces.means[:, None])
            weights *= mix[pieces.blocks]
            drawn[arm] = Resampled(pieces.grid[None], _spread(weights, pieces.on_grid))
        if fit:
            levels, effects = fit.draw(means, rng)
            for arm, filling in self._evidence.fillings.items():
                filled = filling.draw(mix, levels[arm] + effects, rng, with_ends=self._with_ends)
                drawn[arm] = _joined(drawn[arm], *filled)
        return drawn

    def _draw_mix(self, units: Floats, rng: Generator) -> Floats:
        shapes, lone = self._block_shapes[:, None], self._lone_units >= 0
        factors = rng.standard_gamma(shapes, (len(shapes), units.shape[1])) / shapes
        factors[lone] = units[self._lone_units[lone]]
        mix = self._cells.mix[:, None] * factors
        return mix / mix.sum(axis=0)

    def _draw_within_cells(self, pieces: Pieces, units: Floats, rng: Generator) -> Floats:
        """Pieces × draws of weights that sum to 1 in each cell."""
        sizes, shape = pieces.rewards[:, None], (len(pieces.rewards), units.shape[1])
        if len(sizes) == len(np.unique(pieces.blocks)):
            return np.ones(shape)
        if pieces.unit_groups is None:
            weights = rng.standard_gamma(sizes, shape)
        else:
            weights = units[pieces.unit_groups]
            weights *= sizes
        weights /= (pieces.by_block @ weights)[pieces.blocks]
        return weights


def _draw_one_cell(pieces: Pieces, units: Floats) -> Resampled:
    """With no blocks the weights can be normalised last, when they are fewest."""
    own = units if len(pieces.rewards) == len(units) else units[pieces.unit_groups]
    # Single precision halves the time, and errs by far less than the draws differ.
    content = pieces.on_grid.astype(np.float32) * pieces.rewards.astype(np.float32)[:, None]
    weights = _spread(own.astype(np.float32), content)
    weights /= weights.sum(axis=1, keepdims=True)
    return Resampled(pieces.grid[None], weights)


def _spread(weights: Floats, on_grid: Any) -> Floats:
    """Draws × grid, from pieces × draws."""
    return np.asarray(weights.T @ on_grid, np.float64)


def _pieces_of(evidence: Evidence, cells: Cells, arm: int, risk: Risk, groups: Integers) -> Pieces:
    rows, (values, ranks) = cells.arms[arm], evidence.ranked[arm]
    if rows.units is None:
        pairs = _summed(rows.blocks, ranks, rows.counts, (cells.n_blocks, len(values)))
        piece = _neighbours_in_cells(pairs, cells.rewards[arm])
        blocks, unit_groups = pairs.row[np.diff(piece, prepend=-1) > 0], None
        content = sparse.csr_array((pairs.data, (piece, pairs.col)), (len(blocks), len(values)))
    else:
        keys = rows.blocks * MOST_UNITS + groups[rows.units]
        found = np.unique(keys) if cells.n_blocks > 1 else np.flatnonzero(np.bincount(keys))
        blocks, unit_groups = np.divmod(found, MOST_UNITS)
        piece = keys if found[-1] == len(found) - 1 else found.searchsorted(keys)
        content = sparse.csr_array(_summed(piece, ranks, rows.counts, (len(found), len(values))))

    grid = evidence.support.atoms
    if grid is None:
        weights = cells.weight_by_block(arm)[blocks] @ content
        grid = grid_over(Sample(values, weights * cells.effective[arm] / weights.sum()), risk)
    rewards = content.sum(axis=1)
    shares = sparse.diags_array(1 / rewards) @ content
    on_grid = shares @ _between_neighbours(values, grid)
    if on_grid.nnz > on_grid.shape[0] * on_grid.shape[1] / 20:  # BLAS is then quicker
        on_grid = on_grid.toarray()
    each = np.arange(len(blocks))
    by_block = sparse.csr_array((np.ones(len(each)), (blocks, each)), (cells.n_blocks, len(each)))
    return Pieces(blocks, rewards, shares @ values, unit_groups, by_block, grid, on_grid)


def _summed(rows: Integers, columns: Integers, counts: Floats, shape: tuple[int, int]) -> Any:
    """The sum of the counts at each place, as a sparse table in the order of rows, then columns."""
    if shape[0] * shape[1] <= len(counts):  # few places, so no sort is needed
        table = sums(rows * shape[1] + columns, counts, shape[0] * shape[1])
        return sparse.coo_array(table.reshape(shape))
    return sparse.csc_array((counts, (rows, columns)), shape).tocsr().tocoo()


def _neighbours_in_cells(pairs: Any, rewards: Floats) -> Integers:
    """A piece for each (block, distinct reward). If they are many, neighbours share one."""
    if pairs.nnz <= EXACT_UP_TO:
        return np.arange(pairs.nnz)
    bins = max(_PIECES_AN_ARM // int(np.count_nonzero(rewards)), _LEAST_PIECES_A_CELL)
    before = np.cumsum(pairs.data) - pairs.data / 2 - (np.cumsum(rewards) - rewards)[pairs.row]
    keys = pairs.row * np.int64(bins) + bins_by_level(before / rewards[pairs.row], bins)
    # The arm's outermost rewards may hold most of its variance, so they are never merged.
    outermost = np.minimum(pairs.col, pairs.shape[1] - 1 - pairs.col) < SINGLE_AT_EACH_END
    return np.cumsum(np.r_[0, (np.diff(keys) != 0) | outermost[1:] | outermost[:-1]])


def _between_neighbours(values: Floats, grid: Floats) -> Any:
    """Values × grid: each value split between the two points round it, so that its mean is kept."""
    below, upper_share = np.divmod(np.interp(values, grid, np.arange(len(grid))), 1)
    points = np.column_stack([below, np.minimum(below + 1, len(grid) - 1)]).astype(np.int64)
    shares = np.column_stack([1 - upper_share, upper_share])
    starts = 2 * np.arange(len(values) + 1)
    return sparse.csr_array((shares.ravel(), points.ravel(), starts), (len(values), len(grid)))


def _joined(own: Resampled, values: Floats, weights: Floats) -> Resampled:
    if values.ndim == 1:  # the same finite support
        return Resampled(own.values, own.weights + weights)
    values = np.hstack([np.broadcast_to(own.values, own.weights.shape), values])
    order = np.argsort(values, axis=1)
    weights = np.hstack([own.weights, weights])
    return Resampled(np.take_along_axis(values, order, 1), np.take_along_axis(weights, order, 1))
