"""Reasons to doubt an answer: thin data, slips in the log, and a functional easily misread."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from riskts._checks import Floats, listed, quoted
from riskts.cli.expression import level_meant
from riskts.cli.meaning import in_words
from riskts.cli.options import Options
from riskts.diagnostics.checks import FALSE_ALARMS, check_drift
from riskts.logs.header import plain
from riskts.logs.reader import Log
from riskts.models import NonparametricModel
from riskts.risks import Evaluator, Semivariance, UpperCVaR, Variance

_FEWEST_ROWS = 20
_SUMMARY_ROWS = {"total", "grand total", "subtotal", "sum", "mean", "average"}


class Cautions(NamedTuple):
    warnings: list[str]
    overconfident: bool  # the leader may owe its place to the prior, or to a few lucky rows


def cautions(
    options: Options, model: Any, summary: pd.DataFrame, caveats: list[str], log: Log
) -> Cautions:
    """What to warn of. `caveats` are those of the agent's summary."""
    by_arm = {arm: own.to_numpy() for arm, own in log.table.groupby("arm", sort=False).reward}
    lifted = list(_lifted_leader(options, model, summary, by_arm))
    # The caveat on untried arms names the summary's columns, which only JSON shows.
    caveats = [caveat for caveat in caveats if options.json or "NaN" not in caveat]
    warnings = [
        *(f"{caveat[0].upper()}{caveat[1:]}." for caveat in caveats),
        *_thin_data(options, model, summary),
        *lifted,
        *_drift(by_arm),
        *_dropped(log, summary),
        *_odd_labels(summary.index),
        *_odd_functional(options, model),
    ]
    return Cautions(warnings, _leader_is_thin(options, model, summary) or bool(lifted))


def _leader_is_thin(options: Options, model: Any, summary: pd.DataFrame) -> bool:
    """Whether the leader may only have been spared its bad results so far.

    A nonparametric draw is never worse than the worst reward seen, so a few lucky rows can give
    an arm a chance of being best of nearly 1.
    """
    level = Evaluator(options.risk).tail_level if isinstance(model, NonparametricModel) else None
    in_tail = summary.n[summary.prob_best.idxmax()] * (level or 1)
    return round(in_tail, 6) < _FEWEST_ROWS


def _thin_data(options: Options, model: Any, summary: pd.DataFrame) -> Iterator[str]:
    nonparametric = isinstance(model, NonparametricModel)
    if nonparametric and Evaluator(options.risk).tail_level is not None:
        return  # the summary's own caveat asks for more rows than this one would
    thin = summary.index[(summary.n < _FEWEST_ROWS) & summary.rho.notna()]
    if len(thin):
        effect = (
            "the interval is too narrow, and the estimate leans towards the best possible reward"
            if nonparametric
            else "the estimate leans towards the middle of the scale"
        )
        yield f"The data are thin for {listed(thin)}: with fewer than {_FEWEST_ROWS} rows {effect}."


def _lifted_leader(
    options: Options, model: Any, summary: pd.DataFrame, by_arm: dict[Any, Floats]
) -> Iterator[str]:
    """The nonparametric model gives each arm one made-up row, at the best possible reward."""
    if not (isinstance(model, NonparametricModel) and summary.n.all()):
        return
    seen = pd.Series({arm: options.risk(options.sign * own) for arm, own in by_arm.items()})
    leader, rival = summary.prob_best.idxmax(), seen.idxmax()
    lift, spread = options.sign * summary.rho - seen, summary.rho_high - summary.rho_low
    if seen[leader] < seen[rival] and lift[leader] - lift[rival] > spread[rival] / 4:
        yield (
            f"On the rows alone {quoted(rival)} beats {quoted(leader)}, which leads only because "
            f"it may yet pay as well as {options.sign * model.upper:.15g}, the best possible. "
            "Give it more rows, and check that this value is realistic."
        )


def _drift(by_arm: dict[Any, Floats]) -> Iterator[str]:
    drifting = [
        arm
        for arm, own in by_arm.items()
        if not ((np.diff(own) >= 0).all() or (np.diff(own) <= 0).all())  # sorted by their author
        and (check := check_drift(own, len(by_arm)))
        and check.p_value <= FALSE_ALARMS
    ]
    if drifting:
        yield (
            f"The results of {listed(drifting)} change along the file. If its rows are in order of "
            "time or place, they are not independent, and the answer looks surer than it is."
        )


def _dropped(log: Log, summary: pd.DataFrame) -> Iterator[str]:
    if rows := log.table.attrs["dropped"]:
        yield (
            f"Dropped {rows:,} row{'s' * (rows > 1)} with an empty reward. If rewards went missing "
            "because they were bad, the arms that lost them look too good."
        )
    if lost := [arm for arm in log.dropped_arms if arm not in summary.index]:
        yield f"Every row of {listed(lost)} was dropped. To keep an arm in play, use --arms."


def _odd_labels(arms: pd.Index) -> Iterator[str]:
    spellings = defaultdict(list)
    for arm in arms:
        spellings[plain(arm)].append(arm)
    for name, alike in spellings.items():
        if len(alike) > 1:
            yield f"{listed(alike)} count as different arms. If they are one, spell them alike."
        if name.rstrip(":") in _SUMMARY_ROWS or name.endswith((" total", " average")):
            yield f"{listed(alike)} counts as an arm. If that row sums up the others, delete it."


def _odd_functional(options: Options, model: Any) -> Iterator[str]:
    for coefficient, part in Evaluator(options.risk).terms:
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
