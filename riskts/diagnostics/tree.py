"""A posterior as the DataTree that ArviZ takes."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from riskts._checks import Floats, Seed
from riskts._version import __version__
from riskts.diagnostics.draws import (
    check_draws,
    check_thompson,
    draw_normals,
    has_proper_prior,
    rho_of_arm,
    sample,
)
from riskts.models import BetaModel, DirichletModel, GaussianModel, NonparametricModel

# Together these leave at least 100 replicates of the observed rows.
_MOST_OBSERVED = 10**5
_MOST_PREDICTED = 10**7


def posterior_tree(
    policy: Any, rewards_by_arm: Mapping[Any, Floats], *, draws: int, rng: Seed
) -> xr.DataTree:
    check_thompson(policy)
    model, rng = policy._built_in_model, np.random.default_rng(rng)
    atoms = len(model.support) if isinstance(model, DirichletModel) else 1
    draws = check_draws(draws, len(rewards_by_arm) * atoms)

    total = sum(map(len, rewards_by_arm.values()))
    stride = max(math.ceil(total / _MOST_OBSERVED), 1)
    replicates = min(draws, _MOST_PREDICTED // max(total // stride, 1))

    arms, observed, predicted = [], {}, {}
    names = _variable_names(rewards_by_arm)
    for arm, (label, rewards) in enumerate(rewards_by_arm.items()):
        seen = rewards[::stride]
        variables, copies = draw_arm(policy, rewards, arm, draws, (replicates, len(seen)), rng)
        arms.append(variables)
        if len(seen) and not np.isnan(copies).any():
            (name, dim), attrs = names[label], {"arm": label}
            observed[name] = (dim, _as_outcomes(model, seen), attrs)
            predicted[name] = (("chain", "draw", dim), _as_outcomes(model, copies)[None], attrs)

    groups = {"posterior": _by_arm(model, arms, rewards_by_arm)}
    if has_proper_prior(model):
        prior = [
            draw_arm(policy, np.empty(0), arm, draws, (0, 0), rng)[0] for arm in range(len(arms))
        ]
        groups["prior"] = _by_arm(model, prior, rewards_by_arm)
    rows = {dim: stride * np.arange(len(seen)) for dim, seen, _ in observed.values()}
    groups["observed_data"] = xr.Dataset(observed, rows, {"thinned_by": stride})
    groups["posterior_predictive"] = xr.Dataset(predicted, {**one_chain(replicates), **rows})
    return tree_of(policy, groups)


def one_chain(draws: int) -> dict[str, Any]:
    return {"chain": [0], "draw": np.arange(draws)}


def tree_of(policy: Any, groups: dict[str, xr.Dataset]) -> xr.DataTree:
    attrs = {
        "policy": repr(policy),
        "risk": repr(policy.risk),
        "inference_library": "riskts",
        "inference_library_version": __version__,
    }
    return xr.DataTree.from_dict({"/": xr.Dataset(attrs=attrs), **groups})


def draw_arm(
    policy: Any,
    rewards: Floats,
    arm: int,
    draws: int,
    shape: tuple[int, int],
    rng: np.random.Generator,
) -> tuple[dict[str, Floats], Floats]:
    """One arm's posterior variables, and new rewards of the given shape: replicates × rows."""
    model, (replicates, rows) = policy._built_in_model, shape
    if isinstance(model, GaussianModel):
        variables = draw_normals(policy, rewards, draws, rng)
        mu, sigma = (variables[name][:replicates, None] for name in ("mu", "sigma"))
        return variables, mu + sigma * rng.standard_normal(shape)
    if isinstance(model, NonparametricModel):
        rho = rho_of_arm(policy, rewards, arm, draws, rng)
        return {"rho": rho}, _polya_urn(np.append(rewards, model.upper), shape, rng)

    rhos, kept = [], []
    copies: list[Floats] = []
    for values, weights in sample(policy, rewards, arm, draws, rng):
        rhos.append(policy.risk(values, weights))
        if has_proper_prior(model):
            kept.append(weights)
        wanted = slice(replicates - sum(map(len, copies)))
        each = np.broadcast_to(values, weights.shape)
        copies.append(_draw_rewards(each[wanted], weights[wanted], rows, rng))
    variables = {"rho": np.concatenate(rhos)}
    if isinstance(model, BetaModel):
        variables["p"] = np.concatenate(kept)[:, 1]
    elif isinstance(model, DirichletModel):
        variables["weights"] = np.concatenate(kept)
    return variables, np.concatenate(copies)


def _draw_rewards(values: Floats, weights: Floats, rows: int, rng: np.random.Generator) -> Floats:
    """`rows` independent rewards from each row's distribution."""
    shares = weights / weights.sum(axis=1, keepdims=True, dtype=np.float64)
    in_order = np.repeat(values.ravel(), rng.multinomial(rows, shares).ravel())
    return rng.permuted(in_order.reshape(len(weights), rows), axis=1)


def _polya_urn(atoms: Floats, shape: tuple[int, int], rng: np.random.Generator) -> Floats:
    """Rows of rewards, each row under its own Dirichlet(1, …, 1) weights on `atoms`.

    That is Pólya's urn, which needs no weights: a reward copies an atom or an earlier reward.
    """
    source = rng.integers(len(atoms) + np.arange(shape[1]), size=shape)
    while (copied := source >= len(atoms)).any():
        replicate, row = np.nonzero(copied)
        source[replicate, row] = source[replicate, source[replicate, row] - len(atoms)]
    return atoms[source]


def _as_outcomes(model: Any, rewards: Floats) -> Any:
    """Integers where the model's support is whole, as ArviZ's checks of counts need them."""
    whole = has_proper_prior(model) and all(
        atom.is_integer() and abs(atom) < 2**53 for atom in model._domain.atoms
    )
    return np.rint(rewards).astype(np.int64) if whole else np.array(rewards, np.float64)


def _by_arm(model: Any, arms: list[dict[str, Floats]], labels: Iterable[Any]) -> xr.Dataset:
    stacked = {name: np.stack([arm[name] for arm in arms], axis=1)[None] for name in arms[0]}
    coords = {**one_chain(len(arms[0]["rho"])), "arm": list(labels)}
    if "weights" in stacked:
        coords["atom"] = np.asarray(model.support)
    dims = ("chain", "draw", "arm", "atom")
    return xr.Dataset({name: (dims[: x.ndim], x) for name, x in stacked.items()}, coords)


def _variable_names(labels: Iterable[Any]) -> dict[Any, tuple[str, str]]:
    """A variable and a dim for each arm. The variable is the label wherever a tree allows it."""
    taken = {"", ".", "..", "chain", "draw", "sample"}

    def claim(name: str) -> str:
        while name in taken:
            name += "_"
        taken.add(name)
        return name

    # Labels that need no change go first, so that none of them loses its name to one that does.
    in_turn = sorted(labels, key=lambda label: "/" in str(label) or str(label) in taken)
    names = {label: claim(str(label).replace("/", "\N{DIVISION SLASH}")) for label in in_turn}
    return {label: (name, claim(f"{name}_row")) for label, name in names.items()}
