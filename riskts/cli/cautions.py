"""Reasons to doubt an answer: thin data, slips in the log, and a functional easily misread."""

import reprlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from riskts.cli.expression import level_meant
from riskts.cli.meaning import in_words
from riskts.cli.options import Options
from riskts.models import NonparametricModel
from riskts.risks import Semivariance, UpperCVaR, Variance
from riskts.storage.header import plain

_FEWEST_ROWS = 20
_SUMMARY_ROWS = {"total", "grand total", "subtotal", "sum", "mean", "average"}


def cautions(
    options: Options, model: Any, summary: pd.DataFrame, caveats: list[str], dropped: int
) -> list[str]:
    """Sentences to show as warnings. `caveats` are those of the agent's summary."""
    # The caveat on untried arms names the summary's columns, which only JSON shows.
    caveats = [caveat for caveat in caveats if options.json or "NaN" not in caveat]
    return [
        *(f"{caveat[0].upper()}{caveat[1:]}." for caveat in caveats),
        *_thin_data(options, model, summary),
        *_dropped(dropped),
        *_odd_labels(summary.index),
        *_odd_functional(options, model),
    ]


def is_overconfident(options: Options, model: Any, summary: pd.DataFrame) -> bool:
    """Whether the leader may only have been spared its bad results so far.

    A nonparametric draw is never worse than the worst reward seen, so a few lucky rows can give
    an arm a chance of being best of nearly 1.
    """
    in_tail = summary.n[summary.prob_best.idxmax()] * (options.risk._tail_level or 1)
    return isinstance(model, NonparametricModel) and round(in_tail, 6) < _FEWEST_ROWS


def _names(arms: Iterable[str]) -> str:
    return reprlib.repr(list(arms))[1:-1]


def _thin_data(options: Options, model: Any, summary: pd.DataFrame) -> Iterator[str]:
    nonparametric = isinstance(model, NonparametricModel)
    if nonparametric and options.risk._tail_level is not None:
        return  # the summary's own caveat asks for more rows than this one would
    thin = summary.index[(summary.n < _FEWEST_ROWS) & summary.rho.notna()]
    if len(thin):
        effect = (
            "the interval is too narrow, and the estimate leans towards the best possible reward"
            if nonparametric
            else "the estimate leans towards the middle of the scale"
        )
        yield f"The data are thin for {_names(thin)}: with fewer than {_FEWEST_ROWS} rows {effect}."


def _dropped(rows: int) -> Iterator[str]:
    if rows:
        yield (
            f"Dropped {rows:,} row{'s' * (rows > 1)} with an empty reward. If rewards went missing "
            "because they were bad, the arms that lost them look too good."
        )


def _odd_labels(arms: pd.Index) -> Iterator[str]:
    spellings = defaultdict(list)
    for arm in arms:
        spellings[plain(arm)].append(arm)
    for name, alike in spellings.items():
        if len(alike) > 1:
            yield f"{_names(alike)} count as different arms. If they are one, spell them alike."
        if name.rstrip(":") in _SUMMARY_ROWS:
            yield f"{_names(alike)} counts as an arm. If that row sums up the others, delete it."


def _odd_functional(options: Options, model: Any) -> Iterator[str]:
    for coefficient, part in options.risk._parts():
        words = in_words(part, options.lower_is_better)
        if meant := level_meant(part):
            yield f"{part!r} is {words}. For the bad tail alone, write {meant}."
        if isinstance(part, UpperCVaR) and options.lower_is_better:
            yield f"{part!r} is {words}, the best results. For the highest costs, write CVaR."
        if isinstance(part, Variance | Semivariance) and coefficient > 0:
            yield f"Adding {part!r} favours erratic arms. To avoid them, use MeanVariance."
    if not options.risk.monotone and isinstance(model, NonparametricModel):
        yield (
            f"Under {options.risk!r} an arm with an unlucky start may never be picked again. "
            "Give every arm a few plays, whatever the plan."
        )
