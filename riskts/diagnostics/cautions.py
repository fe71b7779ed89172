"""Every reason to doubt a summary: the model's own, and those that hold under any model."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from riskts._checks import Floats, listed, quoted
from riskts.diagnostics.beliefs import Beliefs
from riskts.diagnostics.summary import Summary, leading, prob_best
from riskts.evidence import Evidence
from riskts.evidence.fragility import is_fragile
from riskts.models import cautions_of
from riskts.models.caution import Caution, Doubt
from riskts.policies import tied
from riskts.risks import Evaluator

_MOST_FILLED = 1 / 3
_LEAST_EDGE = 0.2  # 60% against 40%
_LARGEST_MOVE = 0.1


def cautions(summary: Summary) -> list[Caution]:
    beliefs = summary.beliefs
    return [
        *cautions_of(beliefs.model, beliefs.risk, beliefs.evidence, optimistic=beliefs.optimistic),
        *_filled_cells(beliefs.evidence),
        *_ties_in_the_tail(summary),
        *_weak_lead(summary),
    ]


def optimism_moves(beliefs: Beliefs, chances: Floats, draws: int, rng: Generator) -> str | None:
    """A warning, if these optimistic chances are far from those that a summary would give."""
    if not (beliefs.optimistic and beliefs.inference.explores and beliefs.evidence.n.all()):
        return None
    plain = replace(beliefs, optimistic=False)
    reported = prob_best(plain, plain.draw_rho(draws, rng))
    arm = int(np.argmax(chances - reported))
    noise = 3 * math.sqrt(0.5 / draws)  # three standard errors of a difference, at most
    if np.abs(chances - reported).max() <= max(_LARGEST_MOVE, noise):
        return None
    return (
        f"prob_best is the chance of being picked, which exploration raises to {chances[arm]:.0%} "
        f"for {quoted(beliefs.evidence.labels[arm])}; its chance of being best is "
        f"{reported[arm]:.0%}. For that, use summary() or pass optimistic=False"
    )


def _filled_cells(evidence: Evidence) -> Iterator[Caution]:
    if filled := evidence.labels_where(evidence.filled_share > _MOST_FILLED):
        yield Caution(
            Doubt.FILLED_CELLS,
            filled,
            f"over a third of the blocks' mix has no rows of {listed(filled)}: the figures assume "
            "that those blocks shift every arm alike",
        )


def _ties_in_the_tail(summary: Summary) -> Iterator[Caution]:
    risk, evidence = summary.beliefs.risk, summary.beliefs.evidence
    level, tried = Evaluator(risk).tail_level, np.flatnonzero(evidence.n)
    if level is None or level == 1 or len(tried) < 2:
        return
    leaders = leading(summary.rho[:, tried])
    ties = leaders[leaders.sum(axis=1) > 1]
    if len(ties) <= len(leaders) / 2:
        return
    arms = tried[ties.any(axis=0)]
    # Arms that have paid one and the same reward throughout tie at any level.
    if np.ptp(np.concatenate([evidence.observed[arm].values for arm in arms])) > 0:
        labels = tuple(evidence.labels[arm] for arm in arms)
        yield Caution(
            Doubt.TIED_TAILS,
            labels,
            f"{risk!r} cannot tell {listed(labels)} apart: the best arms tie in "
            f"{len(ties) / len(leaders):.0%} of the draws, since one reward fills the tail of "
            "each. Try a larger alpha",
        )


def _weak_lead(summary: Summary) -> Iterator[Caution]:
    risk, evidence = summary.beliefs.risk, summary.beliefs.evidence
    medians, observed = summary.table["median"].to_numpy(), summary.table["observed"].to_numpy()
    ranking = [arm for arm in summary.ranking() if evidence.n[arm] and not np.isnan(medians[arm])]
    if not ranking:
        return
    leader, *rivals = ranking
    samples, fragile, by_prior = evidence.observed, [], []
    for rival in rivals:
        if tied(observed[leader], observed[rival]):
            if np.sign(summary.rho[:, leader] - summary.rho[:, rival]).mean() < _LEAST_EDGE:
                continue  # there is no lead, but for the luck of the draws
            constant = len({*samples[leader].values[[0, -1]], *samples[rival].values[[0, -1]]}) == 1
            if constant or is_fragile(risk, samples[leader], samples[rival]):
                by_prior.append(evidence.labels[rival])
        elif observed[leader] > observed[rival]:
            if is_fragile(risk, samples[leader], samples[rival]):
                fragile.append(evidence.labels[rival])
        elif is_fragile(risk, samples[rival], samples[leader]):
            by_prior.append(evidence.labels[rival])

    name, more = evidence.labels[leader], "units" if evidence.piece == "unit" else "rows"
    if fragile:
        yield Caution(
            Doubt.FRAGILE_LEAD,
            (name, *fragile),
            f"the lead of {quoted(name)} over {listed(fragile)} is fragile: three more {more} "
            "could reverse it, whatever prob_best says",
        )
    if by_prior:
        yield Caution(
            Doubt.LEAD_BY_PRIOR,
            (name, *by_prior),
            f"{quoted(name)} leads by the prior alone: on its own rows it is not ahead of "
            f"{listed(by_prior)}, and that order is fragile, so no arm is a winner yet",
        )
