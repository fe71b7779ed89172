"""P(best), intervals and expected loss, with what the data cannot yet support."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from riskts._checks import Floats, Integers, Seed, listed, number
from riskts.diagnostics.draws import draw_rho
from riskts.models import GaussianModel, NonparametricModel
from riskts.policies import ThompsonSampling, start_learner, tied
from riskts.risks import Evaluator
from riskts.rows import new_table

_FEWEST_IN_TAIL = 20


def prob_best(
    policy: Any, rewards_by_arm: Mapping[Any, Floats], *, draws: int = 4000, rng: Seed = None
) -> pd.Series:
    rho = draw_rho(policy, rewards_by_arm, draws, np.random.default_rng(rng))
    shares = _shares(rho, _forced(policy, rewards_by_arm), _counts(rewards_by_arm))
    return pd.Series(shares, pd.Index(list(rewards_by_arm), name="arm"), name="prob_best")


def summarise(
    policy: Any,
    rewards_by_arm: Mapping[Any, Floats],
    *,
    ci_prob: float = 0.9,
    draws: int = 4000,
    rng: Seed = None,
) -> pd.DataFrame:
    """The table of `Agent.summary`, without its warnings."""
    return summarise_with_caveats(policy, rewards_by_arm, ci_prob=ci_prob, draws=draws, rng=rng)[0]


def summarise_with_caveats(
    policy: Any, rewards_by_arm: Mapping[Any, Floats], *, ci_prob: float, draws: int, rng: Seed
) -> tuple[pd.DataFrame, list[str]]:
    ci_prob = number("ci_prob", ci_prob, "in (0, 1): 0.9 for 90%", lambda x: 0 < x < 1)
    rho = draw_rho(policy, rewards_by_arm, draws, np.random.default_rng(rng))
    forced = _forced(policy, rewards_by_arm)
    counts = _counts(rewards_by_arm)
    known = np.where(counts >= _fewest_rewards(policy._built_in_model), rho, np.nan)
    low, high = np.quantile(known, [(1 - ci_prob) / 2, (1 + ci_prob) / 2], axis=0)
    best = known.max(axis=1, keepdims=True)
    table = pd.DataFrame(
        {
            "n": counts,
            # Rounding in the sum must not carry the mean of equal draws off their value.
            "rho": known.mean(axis=0).clip(known.min(axis=0), known.max(axis=0)),
            "rho_low": low,
            "rho_high": high,
            "prob_best": _shares(rho, forced, counts),
            "expected_loss": np.where(tied(known, best), 0, best - known).mean(axis=0),
        },
        pd.Index(list(rewards_by_arm), name="arm"),
    )
    caveats = [
        *_too_few_rewards(policy, table, forced),
        *_thin_tails(policy, table),
        *_ties_in_the_tail(policy, rewards_by_arm, rho),
    ]
    return table, caveats


def _counts(rewards_by_arm: Mapping[Any, Floats]) -> Integers:
    return np.array([len(rewards) for rewards in rewards_by_arm.values()])


def _fewest_rewards(model: Any) -> int:
    """How many rewards an arm needs before its posterior has a mean that the data support."""
    if isinstance(model, GaussianModel):
        return 4 if model.sigma is None else 1
    return int(isinstance(model, NonparametricModel))


def _forced(policy: Any, rewards_by_arm: Mapping[Any, Floats]) -> Any:
    """Which arms must be played before any draw counts. The learner scores them inf."""
    n_arms = len(rewards_by_arm)
    if not isinstance(policy._built_in_model, GaussianModel):
        return np.zeros(n_arms, bool)
    learner = start_learner(ThompsonSampling(policy.risk, policy.model), n_arms, None)
    for arm, rewards in enumerate(rewards_by_arm.values()):
        learner.observe(new_table(arm, rewards))
    return np.isposinf(learner.scores(np.random.default_rng(0)))


def _leaders(rho: Floats) -> Any:
    return tied(rho, rho.max(axis=1, keepdims=True))


def _shares(rho: Floats, forced: Any, counts: Integers) -> Floats:
    if forced.any():  # they are taken in turn, fewest rewards first
        rho = np.where(forced, -counts, -np.inf)[None]
    leaders = _leaders(rho)
    return (leaders / leaders.sum(axis=1, keepdims=True)).mean(axis=0)


def _too_few_rewards(policy: Any, table: pd.DataFrame, forced: Any) -> Iterator[str]:
    fewest = _fewest_rewards(policy._built_in_model)
    short = table["n"].to_numpy() < fewest
    if short.any():
        lack = "no rewards yet" if fewest == 1 else f"fewer than {fewest} rewards"
        yield (
            f"{lack} for {listed(table.index[short])}: rho and its interval are NaN there, "
            "expected_loss is NaN for every arm, and prob_best is only the chance of being "
            "played next"
        )
    if (forced & ~short).any():
        yield (
            f"all rewards are equal for {listed(table.index[forced & ~short])}, so the spread is "
            "unknown: the interval is too narrow, and prob_best is only the chance of being "
            "played next"
        )


def _thin_tails(policy: Any, table: pd.DataFrame) -> Iterator[str]:
    level = Evaluator(policy.risk).tail_level
    if level is None or not isinstance(policy._built_in_model, NonparametricModel):
        return
    needed = int(np.ceil(round(min(_FEWEST_IN_TAIL / level, 1e18), 6)))
    thin = table.index[table["n"].between(1, needed - 1)]
    if len(thin):
        yield (
            f"the interval is too narrow for {listed(thin)}: fewer than {_FEWEST_IN_TAIL} rewards "
            f"lie in the tail that {policy.risk!r} reads, and no draw is worse than the worst "
            f"reward seen. An arm needs {needed:,} rewards"
        )


def _ties_in_the_tail(
    policy: Any, rewards_by_arm: Mapping[Any, Floats], rho: Floats
) -> Iterator[str]:
    level = Evaluator(policy.risk).tail_level
    tried = {label: rewards for label, rewards in rewards_by_arm.items() if len(rewards)}
    if level is None or level == 1 or len(tried) < 2:
        return
    leaders = _leaders(rho[:, [label in tried for label in rewards_by_arm]])
    ties = leaders[leaders.sum(axis=1) > 1]
    if len(ties) <= len(rho) / 2:
        return
    level_with = [label for label, share in zip(tried, ties.mean(axis=0), strict=True) if share]
    # Arms that have paid one and the same reward throughout tie at any level.
    if np.ptp(np.concatenate([tried[label] for label in level_with])) > 0:
        yield (
            f"{policy.risk!r} cannot tell {listed(level_with)} apart: the best arms tie in "
            f"{len(ties) / len(rho):.0%} of the draws, since one reward fills the tail of each. "
            "Try a larger alpha"
        )
