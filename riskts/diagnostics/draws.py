"""Posterior draws of ρ, arm by arm, in bounded memory."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from riskts._checks import Floats, Integers, count
from riskts.diagnostics.blocks import merge_into_blocks
from riskts.models import GaussianModel, NonparametricModel, dirichlet_weights
from riskts.models.custom import checked_sample
from riskts.models.finite import FiniteModel
from riskts.policies.thompson import PosteriorPolicy
from riskts.risks import Evaluator

MOST_VALUES = 10**8
"""The most numbers that one array of a report may hold."""
_WEIGHTS_AT_ONCE = 2**21


def has_proper_prior(model: Any) -> bool:
    return isinstance(model, FiniteModel)


def check_thompson(policy: Any) -> None:
    if not isinstance(policy, PosteriorPolicy):
        raise TypeError(
            f"only a Thompson policy has a posterior, got {policy!r}; use scores() for its "
            "indices, or load the saved agent with ThompsonSampling(risk, model)"
        )


def check_draws(draws: Any, values_each: int) -> int:
    draws = count("draws", draws)
    if draws * values_each > MOST_VALUES:
        raise ValueError(
            f"a report holds at most {MOST_VALUES:,} values, got {draws:,} draws of "
            f"{values_each:,}; lower draws"
        )
    return draws


def split_by_arm(labels: Sequence[Any], actions: Integers, rewards: Floats) -> dict[Any, Floats]:
    """Each arm's rewards, in order of arrival."""
    grouped = rewards[np.argsort(actions, kind="stable")]
    ends = np.cumsum(np.bincount(actions, minlength=len(labels)))
    return dict(zip(labels, np.split(grouped, ends[:-1]), strict=True))


def draw_rho(
    policy: Any, rewards_by_arm: Mapping[Any, Floats], draws: int, rng: np.random.Generator
) -> Floats:
    """ρ by draw and arm. NaN for an arm that has no posterior yet."""
    check_thompson(policy)
    rho = np.empty((check_draws(draws, len(rewards_by_arm)), len(rewards_by_arm)))
    for arm, rewards in enumerate(rewards_by_arm.values()):
        rho[:, arm] = rho_of_arm(policy, np.asarray(rewards, np.float64), arm, draws, rng)
    return rho


def rho_of_arm(
    policy: Any, rewards: Floats, arm: int, draws: int, rng: np.random.Generator
) -> Floats:
    risk, model = policy.risk, policy._built_in_model
    if isinstance(model, GaussianModel):
        return draw_normals(policy, rewards, draws, rng)["rho"]
    if isinstance(model, NonparametricModel):
        values, counts = merge_into_blocks(np.append(rewards, model.upper), risk)
        batches = (
            (values, dirichlet_weights(counts, size, rng)) for size in _sizes(draws, len(values))
        )
        return np.concatenate([risk(*batch) for batch in batches])
    return np.concatenate([risk(*batch) for batch in sample(policy, rewards, arm, draws, rng)])


def draw_normals(
    policy: Any, rewards: Floats, draws: int, rng: np.random.Generator
) -> dict[str, Floats]:
    if len(rewards) < policy.model._least_rewards:
        return dict.fromkeys(("rho", "mu", "sigma"), np.full(draws, np.nan))
    mu, sigma = policy.model._draw_parameters(rewards, draws, rng)
    return {"rho": Evaluator(policy.risk).of_normals(mu, sigma), "mu": mu, "sigma": sigma}


def sample(
    policy: Any, rewards: Floats, arm: int, draws: int, rng: np.random.Generator
) -> Iterator[tuple[Floats, Floats]]:
    """`model.sample`, in batches that fit in memory. Each has a row of weights for each draw."""
    model, finite = policy.model, has_proper_prior(policy._built_in_model)
    atoms = len(model._domain.atoms) if finite else max(len(rewards), 1024)
    for size in _sizes(draws, atoms):
        yield checked_sample(model, rewards.copy(), size, rng, arm)


def _sizes(draws: int, atoms: int) -> list[int]:
    most = max(_WEIGHTS_AT_ONCE // atoms, 1)
    return [min(most, draws - start) for start in range(0, draws, most)]
