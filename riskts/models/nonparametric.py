"""Any rewards up to a known bound."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from riskts._checks import Floats, number, set_fields
from riskts._ledger import Ledger
from riskts.models import lazy_draw, reward_tree
from riskts.models.base import (
    BuiltInModel,
    Capacity,
    absorb,
    draw_scores,
    fitted_rho,
    with_capacity,
)
from riskts.models.dirichlet import dirichlet_weights, draw_dirichlet
from riskts.models.domain import Domain
from riskts.models.lazy_draw import Race, new_race, run_race
from riskts.models.reward_tree import RewardTree, insert, new_tree, sum_between
from riskts.models.sorted_lists import SortedLists, list_rewards, new_lists
from riskts.risks import Evaluator, Risk
from riskts.risks.compiled import CompiledRisk, rho_of_atoms
from riskts.rows import Row


@dataclass(frozen=True)
class NonparametricModel(BuiltInModel):
    """Any rewards up to `upper`, with no shape assumed (Riou & Honda 2020).

    A draw puts Dirichlet(1, …, 1) weights on the arm's rewards and on one more atom at `upper`.
    That atom is optimistic only for a monotone ρ: with a penalty such as `Variance`, an arm that
    starts badly can be starved. No draw falls below the worst reward seen, so intervals are too
    narrow on little data.

    Args:
        upper: The best possible reward.

    Examples:
        >>> values, weights = NonparametricModel(upper=1).sample([0.4, 0.2], draws=500, rng=0)
        >>> values, weights.shape
        (array([0.2, 0.4, 1. ]), (500, 3))
    """

    upper: float

    def __post_init__(self) -> None:
        set_fields(self, upper=number("upper", self.upper, "the best possible reward, and finite"))

    @cached_property
    def _domain(self) -> Domain:
        rule = f"NonparametricModel takes rewards up to upper={self.upper:.15g}; raise upper"
        return Domain(rule, high=self.upper)

    def _sample(
        self, rewards: Floats, draws: int, rng: Generator, arm: int
    ) -> tuple[Floats, Floats]:
        values = np.sort(np.append(rewards, self.upper))
        return values, dirichlet_weights(np.ones(len(values)), draws, rng)

    def _posterior(self, risk: Risk, n_arms: int) -> "NonparametricPosterior":
        return NonparametricPosterior(
            risk=Evaluator(risk).compile(),
            monotone=bool(risk.monotone),
            tail_mean=Evaluator(risk).tail_mean or 0.0,
            tree=new_tree(n_arms, first_reward=self.upper),
            race=new_race(Evaluator(risk).window, n_arms, 0),
            lists=new_lists(n_arms, 0),
        )

    def _bytes(self, n_arms: int, rewards: int) -> int:
        return (n_arms + rewards) * (reward_tree.BYTES_PER_REWARD + lazy_draw.BYTES_PER_REWARD)


class NonparametricPosterior(NamedTuple):
    risk: CompiledRisk
    monotone: bool
    tail_mean: float  # α if ρ is the mean of the worst α, else 0
    tree: RewardTree  # each arm's rewards, and the atom at `upper`
    race: Race
    lists: SortedLists


@with_capacity.register(NonparametricPosterior)
def _with_capacity(posterior: NonparametricPosterior, capacity: Capacity) -> NonparametricPosterior:
    race = posterior.race
    return posterior._replace(
        tree=with_capacity(posterior.tree, capacity),
        race=new_race((race.bottom, race.top), len(race.brackets), capacity.rows),
        lists=new_lists(len(race.brackets), capacity.rows),
    )


@absorb.register(NonparametricPosterior)
def _absorb(posterior: NonparametricPosterior, row: Row) -> None:
    insert(posterior.tree, row.arm, row.reward, row.count)


@fitted_rho.register(NonparametricPosterior)
def _fitted_rho(posterior: NonparametricPosterior, ledger: Ledger, arm: int) -> float:
    tree, rewards = posterior.tree, ledger.arms[arm].observed
    if posterior.tail_mean:
        tail = posterior.tail_mean * rewards
        return sum_between(tree.nodes, arm, 0.0, tail) / tail
    values, counts = list_rewards(posterior.lists, tree, arm, ledger.arms[arm].version, 0)
    weights = posterior.lists.weights[: len(values)]
    for atom in range(len(values)):
        weights[atom] = counts[atom] / rewards
    weights[-1] = (counts[-1] - 1) / rewards  # the atom at `upper` is no reward
    return rho_of_atoms(posterior.risk, values, weights)


@draw_scores.register(NonparametricPosterior)
def _draw_scores(
    posterior: NonparametricPosterior,
    ledger: Ledger,
    drawing: Any,
    rng: Generator,
    winner_only: bool,
) -> None:
    tree = posterior.tree
    if winner_only and posterior.monotone:
        run_race(posterior.race, tree, posterior.risk, ledger, drawing, rng)
        return
    for arm in range(len(drawing)):
        if drawing[arm]:
            values, counts = list_rewards(posterior.lists, tree, arm, ledger.arms[arm].version, 0)
            weights = posterior.lists.weights[: len(values)]
            draw_dirichlet(counts, 1.0, rng, weights)
            rho = rho_of_atoms(posterior.risk, values, weights)
            ledger.scores[arm] = max(ledger.scores[arm], rho)
