"""Reasons to doubt an answer: thin data, slips in the log, and a functional easily misread."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from riskts._checks import listed
from riskts.cli.expression import level_meant
from riskts.cli.meaning import in_words
from riskts.cli.options import Options
from riskts.diagnostics.cautions import cautions as library_cautions
from riskts.diagnostics.checks import drifting_arms
from riskts.diagnostics.summary import Summary
from riskts.evidence import Evidence
from riskts.logs.header import plain
from riskts.logs.reader import Log
from riskts.models import Inference
from riskts.models.caution import Doubt
from riskts.risks import Evaluator, Semivariance, UpperCVaR, Variance

_FEWEST_ROWS = 10
_OF_THE_LEAD = {Doubt.FRAGILE_LEAD, Doubt.LEAD_BY_PRIOR, Doubt.FEW_REWARDS, Doubt.THIN_TAIL}
_SUMMARY_ROWS = {"total", "grand total", "subtotal", "sum", "mean", "average"}


class Cautions(NamedTuple):
    warnings: list[str]
    overconfident: bool  # the leader may owe its place to the prior, or to a few lucky rows


def cautions(options: Options, summary: Summary, log: Log) -> Cautions:
    """What to warn of."""
    # The caution on untried arms names the summary's columns, which only JSON shows.
    found = [c for c in library_cautions(summary) if options.json or c.doubt != Doubt.NO_ESTIMATE]
    warnings = [
        *(f"{caution.text[0].upper()}{caution.text[1:]}." for caution in found),
        *_drift(summary.beliefs.evidence),
        *_dropped(log, summary.table),
        *_odd_labels(summary.table.index),
        *_odd_functional(options, summary.beliefs.inference),
    ]
    leader = summary.table.index[summary.ranking()[0]]
    doubted = any(c.doubt in _OF_THE_LEAD and leader in c.arms for c in found)
    return Cautions(warnings, doubted or summary.table["n"][leader] < _FEWEST_ROWS)


def _drift(evidence: Evidence) -> Iterator[str]:
    if drifting := drifting_arms(evidence):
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


def _odd_functional(options: Options, inference: Inference) -> Iterator[str]:
    for coefficient, part in Evaluator(options.risk).terms:
        words = in_words(part, options.lower_is_better)
        if meant := level_meant(part):
            yield f"{part!r} is {words}. For the bad tail alone, write {meant}."
        if isinstance(part, UpperCVaR) and options.lower_is_better:
            yield f"{part!r} is {words}, the best results. For the highest costs, write CVaR."
        if isinstance(part, Variance | Semivariance) and coefficient > 0:
            yield f"Adding {part!r} favours erratic arms. To avoid them, use MeanVariance."
    if inference.can_starve(options.risk):
        yield (
            f"Under {options.risk!r} an arm with an unlucky start may never be picked again. "
            "Give every arm a few plays, whatever the plan."
        )
