"""Cutting a distribution into cells, so that it can be treated as atoms."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from riskts._checks import Floats
from riskts.arms.base import Arm, Atoms, Grids

_LEAST_MASS = 1e-300
OCTAVES = 336  # tails end about 1e100 spreads out, where squares do not yet overflow
_MOST_CELLS = 20_000
_MOST_SPLITS = 40


class MeshedArm(Arm):
    """An arm that knows the mass of any interval. Its grids put each cell's mass at its middle.

    Cells double in width away from the median and halve towards each end and kink. They are then
    split until the density varies little within each. A grid cuts each of them in n.
    """

    @property
    @abstractmethod
    def _centre_and_spread(self) -> tuple[float, float]: ...

    @property
    @abstractmethod
    def _span(self) -> tuple[float, float]:
        """The outermost edges of the cells."""

    @abstractmethod
    def _density(self, x: Floats) -> Floats: ...

    @abstractmethod
    def _cells(self, edges: Floats) -> Atoms:
        """The middle and the mass of each cell between neighbours in each row of `edges`."""

    def _snap(self, edges: Floats) -> Floats:
        """Move edges to where a cell can end."""
        return edges

    def _grids(self, kinks: Sequence[float]) -> Grids:
        with np.errstate(all="ignore"):  # densities overflow on their way to 0
            seeds = np.concatenate([self._landmarks(), *map(self._closing_in, kinks)])
            edges = self._refined(np.unique(np.clip(self._snap(seeds), *self._span)))
            below, above = self._mass_beyond(edges[0]), self._mass_beyond(edges[-1])
            coarse_middles, coarse_masses = self._cut(edges[:-1], edges[1:], 1)

        def grid(parts: int, low: float, high: float) -> Atoms:
            first, last = edges[1:].searchsorted(low), edges[:-1].searchsorted(high, "right")
            with np.errstate(all="ignore"):
                middles, masses = self._cut(edges[first:last], edges[first + 1 : last + 1], parts)
            values = np.concatenate(
                (edges[0], coarse_middles[:first], middles, coarse_middles[last:], edges[-1]),
                axis=None,
            )
            weights = np.concatenate(
                (below, coarse_masses[:first], masses, coarse_masses[last:], above), axis=None
            )
            held = weights > _LEAST_MASS
            return values[held], weights[held] / weights[held].sum()

        return grid

    def _landmarks(self) -> Floats:
        """Edges that show every feature of the distribution to `_refined`."""
        centre, spread = self._centre_and_spread
        found = [np.array([centre])]
        for side, end in zip((-1, 1), self._span, strict=True):
            if np.isfinite(end):
                found.append(self._closing_in(end))
            # A few octaves at a time: some densities are slow or fail far past their mass.
            for octaves in np.arange(OCTAVES).reshape(-1, 8):
                found.append(self._snap(centre + side * spread * 2.0**octaves))
                last = found[-1][-1:]
                if side * last[0] >= side * end:
                    break
                if np.isinf(end) and not self._density(last)[0] > 0:
                    break
        return np.concatenate(found)

    def _closing_in(self, point: float) -> Floats:
        steps = self._centre_and_spread[1] * 0.5 ** np.arange(45)
        return np.concatenate((point - steps, [point, point + 1], point + steps))

    def _cut(self, left: Floats, right: Floats, parts: int) -> Atoms:
        edges = left[:, None] + (right - left)[:, None] * np.linspace(0, 1, parts + 1)
        edges[:, -1] = right
        middles, masses = self._cells(self._snap(edges))
        return middles, np.where(np.isfinite(masses) & (masses > 0), masses, 0.0)

    def _refined(self, edges: Floats) -> Floats:
        """Halve the cells that are heavy, steep or rough, until none is."""
        left, right = edges[:-1], edges[1:]
        for _ in range(_MOST_SPLITS):
            _, quarters = self._cut(left, right, 4)
            mass, middle = quarters.sum(axis=1), self._snap((left + right) / 2)
            steep = (quarters.max(axis=1) > 4 * quarters.min(axis=1)) & (mass > _LEAST_MASS)
            rough = (np.abs(np.diff(quarters, 3)[:, 0]) > 0.005 * mass) & (mass > 1e-9)
            wide = right - left > 1e-9 * self._centre_and_spread[1]
            split = (
                ((mass > 1 / 32) | (wide & (steep | rough))) & (left < middle) & (middle < right)
            )
            if not split.any() or len(edges) > _MOST_CELLS:
                break
            edges = np.concatenate((edges, middle[split]))
            left = np.concatenate((left[split], middle[split]))
            right = np.concatenate((middle[split], right[split]))
        return np.sort(edges)

    def _mass_beyond(self, edge: float) -> float:
        """The mass past an outermost edge. Only a power law has any left there."""
        if edge in self._span:
            return 0.0
        distance = edge - self._centre_and_spread[0]
        inner, outer = self._density(self._snap(np.array([edge - distance / 2, edge])))
        tail_index = np.log2(inner / outer) - 1
        return float(outer * abs(distance) / tail_index) if tail_index > 0 else 0.0
