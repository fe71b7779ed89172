"""A user's own model, which runs interpreted."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from riskts._checks import Floats
from riskts._ledger import Ledger
from riskts.evidence import Evidence
from riskts.models.base import BuiltInModel, Model
from riskts.models.caution import Caution, Doubt
from riskts.models.drawn import ArmPosterior, Completion, DrawnAtoms
from riskts.models.inference import Inference
from riskts.models.state import absorb, draw_scores, fitted_rho
from riskts.risks import Risk
from riskts.rows import Row, Table

MOST_REPEATS = 10**7


def check_repeats(repeats: int) -> None:
    """A user's model or learner knows no counts, so it is given a counted row that many times."""
    if repeats > MOST_REPEATS:
        raise ValueError(
            f"your own model or learner gets each reward singly, so counts may add at most "
            f"{MOST_REPEATS:,} rewards to its rows, got {repeats:,}; use a built-in one"
        )


def inference_of(model: Model) -> Inference:
    """The workings of any model. A built-in one counts as a user's once `sample` is overridden."""
    if isinstance(model, BuiltInModel) and type(model).sample is BuiltInModel.sample:
        return model._inference
    return CustomInference(model)


def cautions_of(model: Model, risk: Risk, evidence: Evidence, *, optimistic: bool) -> list[Caution]:
    """What any model says against its own figures."""
    inference, method = inference_of(model), getattr(model, "cautions", None)
    inherited = getattr(type(model), "cautions", None) is BuiltInModel.cautions
    if not callable(method) or (inherited and inference.compiled):
        return list(inference.cautions(risk, evidence, optimistic=optimistic))
    rewards = dict(zip(evidence.labels, map(_repeated, evidence.tables), strict=True))
    said = method(risk, rewards)
    if isinstance(said, str) or not isinstance(said, Iterable):
        raise TypeError(
            f"{type(model).__name__}.cautions must return a list of sentences, got {said!r}"
        )
    return [Caution(Doubt.OWN_MODEL, (), str(text)) for text in said]


def _repeated(table: Table) -> Floats:
    check_repeats(int(table["count"].sum()) - len(table))
    return np.repeat(table["reward"], table["count"])


class CustomInference(Inference):
    compiled = adjusts = False

    def __init__(self, model: Model) -> None:
        self._model = model

    def start(self, risk: Risk, n_arms: int) -> "CustomPosterior":
        return CustomPosterior(self._model, risk, n_arms)

    def memory(self, n_arms: int, rewards: int) -> int:
        return 40 * rewards  # a float in a list, and in the array that the model is handed

    def _arms(self, risk: Risk, evidence: Evidence, optimistic: bool) -> list[ArmPosterior | None]:
        return [
            ArmPosterior(partial(self._draw, arm, rewards), max(len(rewards), 1024))
            for arm, rewards in enumerate(map(_repeated, evidence.tables))
        ]

    def _completion(self, evidence: Evidence, optimistic: bool) -> Completion:
        raise NotImplementedError  # a policy refuses blocks and units for it

    def _draw(self, arm: int, rewards: Floats, draws: int, rng: Generator) -> "UncheckedAtoms":
        return UncheckedAtoms(*checked_sample(self._model, rewards.copy(), draws, rng, arm))


class UncheckedAtoms(DrawnAtoms):
    """As a user's model gives them: in any order, and with weights of any sum."""

    def rho(self, risk: Risk) -> Floats:
        return risk(self.values, self.weights)


class CustomPosterior:
    def __init__(self, model: Model, risk: Risk, n_arms: int) -> None:
        self.model, self.risk = model, risk
        self.rewards: list[list[float]] = [[] for _ in range(n_arms)]

    def rewards_of(self, arm: int) -> Floats:
        return np.array(self.rewards[arm], dtype=np.float64)


def checked_sample(
    model: Model, rewards: Floats, draws: int, rng: Generator, arm: int
) -> tuple[Floats, Floats]:
    """`model.sample`, with a row of weights for each draw, or an error that names the model."""
    drawn, name = model.sample(rewards, draws, rng, arm=arm), f"{type(model).__name__}.sample"
    if not isinstance(drawn, tuple | list) or len(drawn) != 2:
        raise TypeError(f"{name} must return (values, weights), got {type(drawn).__name__}")
    values, weights = map(np.atleast_2d, drawn)
    shape = np.broadcast_shapes(values.shape, weights.shape)
    if shape[:-1] != (draws,):
        raise ValueError(
            f"{name} must return a row of weights for each of the {draws} draws, "
            f"got the shape {shape}"
        )
    return values, np.broadcast_to(weights, shape)


@absorb.register(CustomPosterior)
def _absorb(posterior: CustomPosterior, row: Row) -> None:
    posterior.rewards[row.arm] += [float(row.reward)] * int(row.count)


@fitted_rho.register(CustomPosterior)
def _fitted_rho(posterior: CustomPosterior, ledger: Ledger, arm: int) -> float:
    return float(posterior.risk(posterior.rewards_of(arm)))


@draw_scores.register(CustomPosterior)
def _draw_scores(
    posterior: CustomPosterior, ledger: Ledger, drawing: Any, rng: Generator, winner_only: bool
) -> None:
    for arm in np.flatnonzero(drawing).tolist():
        drawn = checked_sample(posterior.model, posterior.rewards_of(arm), 1, rng, arm)
        (rho,) = posterior.risk(*drawn)
        ledger.scores[arm] = max(ledger.scores[arm], rho)
