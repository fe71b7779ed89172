"""The posterior that picks draw from once rows have blocks or units. It runs interpreted.

A new row then changes every arm, so this state takes none in: it is built from all the rows.
"""

from typing import Any

import numpy as np
from numpy.random import Generator

from riskts._checks import Floats
from riskts._ledger import Ledger
from riskts.evidence import UnlinkedError
from riskts.models.inference import Inference
from riskts.models.state import draw_scores, fitted_rho
from riskts.risks import Risk
from riskts.rows import Rows

_MOST_DRAWS_AHEAD = 1024


class AdjustedPosterior:
    def __init__(self, inference: Inference, risk: Risk, rows: Rows) -> None:
        try:
            self.evidence, self.linked = inference.evidence(rows), True
        except UnlinkedError:
            self.evidence, self.linked = inference.evidence(rows.pooled()), False
        self.sampler = inference.sampler(risk, self.evidence, optimistic=True)
        self.forced = inference.forced(self.evidence, optimistic=True)
        self.drawn_ahead: list[Floats] = []


@fitted_rho.register(AdjustedPosterior)
def _fitted_rho(posterior: AdjustedPosterior, ledger: Ledger, arm: int) -> float:
    return posterior.evidence.observed[arm].rho(posterior.sampler.risk)


@draw_scores.register(AdjustedPosterior)
def _draw_scores(
    posterior: AdjustedPosterior, ledger: Ledger, drawing: Any, rng: Generator, winner_only: bool
) -> None:
    scores, available, picked = ledger.scores, ledger.arms.available, int(ledger.clock[0].pending)
    if not posterior.linked:  # nothing can be compared, so each arm is as likely to link them
        scores[:] = 0.0
        return
    # Draws last only within a batch, so that a pick follows from the rows and the generator.
    if picked == 0 or not posterior.drawn_ahead:
        posterior.drawn_ahead = list(posterior.sampler.rho(min(picked + 1, _MOST_DRAWS_AHEAD), rng))
    rho = posterior.drawn_ahead.pop()
    scores[drawing] = np.fmax(scores, rho)[drawing]
    # An arm that must be played gets an even share of a batch.
    scores[posterior.forced & (ledger.arms.pending * available.sum() <= picked)] = np.inf
