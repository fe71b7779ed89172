"""What bounded rewards prove about a monotone ρ, however often one looks."""

import math
from functools import cached_property
from typing import Any, Self

import numpy as np

from riskts.evidence import Sample
from riskts.risks import Evaluator, ProbabilityAtLeast, Risk, VaR
from riskts.stopping.band import band_end, band_radius
from riskts.stopping.bets import OneCut, Quantile, Tail, TailCeiling, TailFloor
from riskts.stopping.search import last_rejected, pair_wealth_reaches
from riskts.stopping.stakes import running_sums


def proof_for(risk: Risk, bounds: tuple[float, float], sample: Sample) -> "_OfBets | _OfBand":
    """The `Assessment` of an arm that has rewards. Its `interval` is a confidence sequence."""
    if type(risk) is ProbabilityAtLeast:
        hits = sample.counts[sample.values >= risk.threshold].sum()
        counts = np.array([sample.size - hits, hits])
        indicator = Sample(np.flatnonzero(counts > 0).astype(float), counts[counts > 0])
        return _OfMean(Tail(1.0, 0.0, 1.0), indicator, hits / sample.size)
    estimate = sample.rho(risk)
    if type(risk) is VaR:
        return _OfQuantile(Tail(risk.alpha, *bounds), sample, estimate)
    if alpha := Evaluator(risk).tail_mean:
        return (_OfMean if alpha == 1 else _OfTailMean)(Tail(alpha, *bounds), sample, estimate)
    return _OfBand(risk, bounds, sample, estimate)


class _OfBets:
    """Bets are placed only when they are asked for, since most looks end at the first pair."""

    floor: Any
    ceiling: Any

    def __init__(self, tail: Tail, sample: Sample, estimate: float) -> None:
        self.tail, self.sample, self.estimate = tail, sample, estimate
        self.rows = sample.size

    @cached_property
    def sums(self) -> Any:
        return running_sums(self.sample, self.tail.low, self.tail.high)

    def interval(self, delta: float) -> tuple[float, float]:
        target, rows, (_, low, high) = math.log(2 / delta), self.rows, self.tail
        return (
            last_rejected(target, self.floor, rows, low, high),
            last_rejected(target, self.ceiling, rows, high, low),
        )

    def beats(
        self, rival: Self, rows: tuple[float, float], tolerance: float, level: float, rounds: float
    ) -> bool:
        return self._wins((self.floor, rival.ceiling), rival, rows, tolerance, level)

    def _wins(
        self,
        bets: tuple[Any, Any],
        rival: Self,
        rows: tuple[float, float],
        tolerance: float,
        level: float,
    ) -> bool:
        # The rival's ρ cannot be c + tolerance for a higher c than this.
        lowest, highest = self.tail.low, min(self.tail.high - tolerance, self.tail.high)
        guess = self.estimate + (rival.estimate - tolerance - self.estimate) * rows[1] / sum(rows)
        stretch = lowest, min(max(guess, lowest), highest), highest
        return highest < lowest or pair_wealth_reaches(
            -math.log(level), bets, rows, tolerance, stretch
        )


class _OfMean(_OfBets):
    @cached_property
    def floor(self) -> OneCut:
        return OneCut.on(self.sums, self.tail, floor=True)

    @cached_property
    def ceiling(self) -> OneCut:
        return OneCut.on(self.sums, self.tail, floor=False)


class _OfTailMean(_OfBets):
    @cached_property
    def floor(self) -> TailFloor:
        return TailFloor.on(self.sums, self.tail)

    @cached_property
    def ceiling(self) -> TailCeiling:
        return TailCeiling.on(self.sums, self.tail)

    def beats(
        self, rival: Self, rows: tuple[float, float], tolerance: float, level: float, rounds: float
    ) -> bool:
        cheap = (
            OneCut.on(self.sums, self.tail, floor=True),
            OneCut.on(rival.sums, self.tail, floor=False),
        )
        return self._wins(cheap, rival, rows, tolerance, level) and super().beats(
            rival, rows, tolerance, level, rounds
        )


class _OfQuantile(_OfBets):
    @cached_property
    def floor(self) -> Quantile:
        return Quantile(self.tail.alpha, True, self.sums)

    @cached_property
    def ceiling(self) -> Quantile:
        return Quantile(self.tail.alpha, False, self.sums)

    def interval(self, delta: float) -> tuple[float, float]:
        # The wealth changes only at a reward, so a rejection reaches as far as the next one.
        (low, high), (_, lowest, highest) = super().interval(delta), self.tail
        values = self.sums["value"][:-1]
        return (
            low if low == lowest else float(values[values > low].min(initial=highest)),
            high if high == highest else float(values[values < high].max(initial=lowest)),
        )


class _OfBand:
    def __init__(
        self, risk: Risk, bounds: tuple[float, float], sample: Sample, estimate: float
    ) -> None:
        self.risk, self.bounds, self.sample, self.estimate = risk, bounds, sample, estimate
        self.rows = sample.size

    def _end(self, rows: float, delta: float, *, floor: bool) -> float:
        bound = self.bounds[0 if floor else 1]
        return band_end(self.risk, self.sample, band_radius(rows, delta), bound, floor=floor)

    def interval(self, delta: float) -> tuple[float, float]:
        rows = self.rows
        return self._end(rows, delta, floor=True), self._end(rows, delta, floor=False)

    def beats(
        self, rival: Self, rows: tuple[float, float], tolerance: float, level: float, rounds: float
    ) -> bool:
        floor = self._end(rows[0], level, floor=True)
        return floor + tolerance > rival._end(rows[1], level, floor=False)
