"""The agent: a history, a learner that has seen it, and a random stream."""

import copy
import math
import os
import threading
import warnings
import weakref
from collections.abc import Callable, Iterable
from typing import Any, Self, overload

import numpy as np
import pandas as pd
import xarray as xr

from riskts._checks import Floats, Seed, count, quoted
from riskts.agent.record import Record, read_record, resume_stream, write_record
from riskts.agent.trial import Trial
from riskts.arms import check_labels
from riskts.diagnostics.draws import has_proper_prior, split_by_arm
from riskts.diagnostics.summary import prob_best, summarise_with_caveats
from riskts.diagnostics.tree import posterior_tree
from riskts.policies import Policy, check_policy
from riskts.rows import Rows
from riskts.rows.history import History
from riskts.rows.reading import position_of, positions_among, read_rows
from riskts.storage.files import PathLike

LARGEST_BATCH = 10**7
_PLAIN_LABELS = frozenset({str, int, np.str_, np.int64})
_PLAIN_REWARDS = frozenset({float, int, bool, np.float64, np.float32, np.int64, np.bool_})


class Agent:
    """One live learner: ask it what to play, and tell it what happened.

    Rewards may come late and in any order. Every method is safe to call from several threads, and
    one that fails or is interrupted changes all or nothing.

    Args:
        policy: Policy policy: Thompson sampling, one from `baselines`, or your own.
        arms: The labels, all strings or all integers.
        rng: Whatever `numpy.random.default_rng` takes. Only `select` advances it. A Generator is
            used as it is, so give each agent its own.
        horizon: The planned number of rounds, for the policies that use one.

    Examples:
        >>> import riskts as rt
        >>> agent = rt.Agent(rt.ThompsonSampling(rt.Mean(), rt.BetaModel()), ["A", "B"], rng=0)
        >>> agent.update(["A", "B"] * 30, [0, 1] * 30)
        >>> agent.select()
        'B'
    """

    def __init__(
        self, policy: Policy, arms: Iterable[Any], rng: Seed = None, horizon: int | None = None
    ) -> None:
        check_policy(policy)
        horizon = None if horizon is None else count("horizon", horizon)
        self._rng = np.random.default_rng(rng)
        self._trial = Trial(policy, check_labels(arms), horizon, History())
        self._new_locks()
        _AGENTS.add(self)

    @property
    def policy(self) -> Any:
        """The policy that picks the arms."""
        return self._trial.policy

    @property
    def arms(self) -> tuple[Any, ...]:
        """The labels, in the order that per-arm arguments follow."""
        return self._trial.arms

    @property
    def horizon(self) -> int | None:
        """The planned number of rounds, if there is one."""
        return self._trial.horizon

    @property
    def history(self) -> pd.DataFrame:
        """A copy of the rows so far, in order of arrival, with the columns `arm` and `reward`."""
        return self._rows().frame()

    def __repr__(self) -> str:
        trial = self._trial
        arms = quoted(list(trial.arms))
        return f"<Agent of {trial.policy!r} on {arms}, rewards: {trial.history.n_rewards:,}>"

    @overload
    def select(self, n: None = None, among: Iterable[Any] | None = None) -> Any: ...
    @overload
    def select(self, n: int, among: Iterable[Any] | None = None) -> list[Any]: ...
    def select(self, n: int | None = None, among: Iterable[Any] | None = None) -> Any:
        """Choose the arm to play, or a list of `n` to play before any of their rewards is known.

        In a batch, Thompson picks are independent, and an index policy counts each pending pick
        as a pull. A pick is pending only within its batch.

        Args:
            n: The size of the batch, at most 10⁷. Without it the result is one label.
            among: The arms that may be chosen. The others are suspended for this call.
        """
        with self._lock:
            trial = self._trial
            learner = trial.learner()
            if n is None and among is None:
                return trial.arms[learner.select(self._rng)]
            size = 1 if n is None else count("n", n, minimum=0)
            if size > LARGEST_BATCH:
                raise ValueError(f"n must be at most {LARGEST_BATCH:,}, got {size:,}")
            allowed = None if among is None else positions_among(among, trial.positions)
            picks = learner.select_batch(self._rng, size, allowed)
            _warn_if_untried_arms_take_all(trial, picks, allowed)
        labels = [trial.arms[pick] for pick in picks]
        return labels[0] if n is None else labels

    def update(self, arm: Any, reward: Any) -> None:
        """Take one reward, or many: all of them or, after any error, none.

        Args:
            arm: A label, or a column of labels. The agent need not have chosen them.
            reward: A number, or a column of numbers, paired with `arm` by position. With one
                label, all are that arm's.
        """
        with self._lock:
            trial = self._trial
            plain = type(arm) in _PLAIN_LABELS and type(reward) in _PLAIN_REWARDS
            if plain and math.isfinite(reward) and not trial.history.labelled:
                trial.append(position_of(arm, trial.positions), float(reward))
            else:
                trial.extend(read_rows(trial.positions, arm, reward))

    def add_arm(self, arm: Any, policy: Policy | None = None) -> None:
        """Add an arm with no rewards, after the others.

        Args:
            arm: Its label.
            policy: A policy to use from now on, where per-arm arguments no longer fit.
        """
        with self._lock:
            trial = self._trial
            self._replace_trial(check_labels([*trial.arms, arm]), trial.history, policy)

    def forget(self, keep: int, arm: Any = None) -> None:
        """Drop old rows for good. The agent is then as if it had seen only the others.

        Args:
            keep: How many of the latest rows to keep, counted over the whole history.
            arm: Count and drop the rows of this arm alone.
        """
        keep = count("keep", keep, minimum=0)
        with self._lock:
            trial = self._trial
            rows = trial.rows()
            places = np.arange(len(rows))
            if arm is not None:
                places = places[rows.table["arm"] == position_of(arm, trial.positions)]
            if len(dropped := places[: max(len(places) - keep, 0)]):
                kept = rows[np.delete(np.arange(len(rows)), dropped)]
                self._replace_trial(trial.arms, History(kept.trimmed()), None)

    def scores(self, rng: Seed = None) -> pd.Series:
        """An index policy's indices (inf if untried), or one Thompson draw of ρ, by arm."""
        stream = self._side_stream(rng)
        with self._lock:
            trial = self._trial
            scores = trial.learner().scores(stream).copy()
        return pd.Series(scores, pd.Index(trial.arms, name="arm"), name="score")

    def prob_best(self, draws: int = 4000, rng: Seed = None) -> pd.Series:
        """The posterior probability that each arm has the highest ρ, with ties shared.

        Under `ThompsonSampling` it is also the chance that `select` picks the arm. So arms that a
        Gaussian model must still try, or untried nonparametric ones, take all of it.
        """
        return prob_best(*self._evidence(), draws=draws, rng=self._side_stream(rng))

    def summary(self, ci_prob: float = 0.9, draws: int = 4000, rng: Seed = None) -> pd.DataFrame:
        """What is known of each arm. Warns where the data are too thin for a figure.

        It assumes independent rows, and none of its figures is a stopping rule.

        Returns:
            A row for each arm: `n`, its number of rewards; `rho`, the posterior mean of ρ;
            `rho_low` and `rho_high`, the equal-tailed interval of probability `ci_prob`;
            `prob_best`; and `expected_loss`, E[max ρ − ρ], the cost of settling on it now.
        """
        table, caveats = summarise_with_caveats(
            *self._evidence(), ci_prob=ci_prob, draws=draws, rng=self._side_stream(rng)
        )
        for caveat in caveats:
            warnings.warn(caveat, stacklevel=2)
        return table

    def posterior(self, draws: int = 4000, rng: Seed = None) -> xr.DataTree:
        """Exact, independent posterior draws as one chain, in the layout that ArviZ takes.

        Returns:
            The groups `posterior` (`rho` by chain, draw and arm, and the model's `p`, `weights`,
            or `mu` and `sigma`), `prior` where it is proper, and `observed_data` and
            `posterior_predictive`, which have a variable for each arm with rewards and are
            thinned on long histories.
        """
        return posterior_tree(*self._evidence(), draws=draws, rng=self._side_stream(rng))

    def save(self, path: PathLike) -> None:
        """Write the arms, horizon, history and random state to a netCDF file, atomically."""
        # Saves take turns, so that an older state never lands on top of a newer one.
        with self._saving:
            write_record(self._record(), path)

    @classmethod
    def load(cls, path: PathLike, policy: Policy, rng: Seed = None) -> Self:
        """Resume a saved agent by replaying its history.

        Args:
            path: A file that `save` wrote. It holds data only, never code.
            policy: The policy to go on with: the same as before, or another.
            rng: A new random stream, in place of the saved one.
        """
        record = read_record(path)
        return cls._resume(
            policy, record, resume_stream(record.random_state) if rng is None else rng
        )

    def __reduce__(self) -> tuple[Callable[..., Self], tuple[Any, ...]]:
        # Learners hold addresses of compiled code, so copies and pickles replay as well.
        with self._lock:
            return self._resume, (self.policy, self._record(), copy.deepcopy(self._rng))

    @classmethod
    def _resume(cls, policy: Policy, record: Record, rng: Seed) -> Self:
        agent = cls(policy, record.rows.arms, rng, record.horizon)
        agent._replace_trial(record.rows.arms, History(record.rows), policy)
        return agent

    def _replace_trial(
        self, arms: tuple[Any, ...], history: History, new_policy: Policy | None
    ) -> None:
        policy = self.policy if new_policy is None else check_policy(new_policy)
        trial = Trial(policy, arms, self.horizon, history)
        if new_policy is not None:
            trial.check_history()
        self._trial = trial

    def _rows(self) -> Rows:
        with self._lock:
            return self._trial.rows()

    def _record(self) -> Record:
        with self._lock:
            return Record(self._rows(), self.horizon, self._rng.bit_generator.state)

    def _evidence(self) -> tuple[Any, dict[Any, Floats]]:
        """The policy and each arm's rewards at one moment. Reports then run outside the lock."""
        with self._lock:
            policy, rows = self.policy, self._rows()
        return policy, split_by_arm(rows.arms, rows.table["arm"], rows.table["reward"])

    def _new_locks(self) -> None:
        self._lock, self._saving = threading.RLock(), threading.Lock()

    def _recover_from_fork(self) -> None:
        """A thread that was in a method is gone, with its locks held and its work half done."""
        if not self._lock.acquire(blocking=False):
            self._trial.drop_learner()
            self._rng = copy.deepcopy(self._rng)  # a Generator has a lock too
        self._new_locks()

    def _side_stream(self, rng: Seed) -> np.random.Generator:
        """A Generator for a report: a copy, if `rng` is the very one that `select` draws from."""
        stream = np.random.default_rng(rng)
        with self._lock:
            shared = stream.bit_generator is self._rng.bit_generator
            return copy.deepcopy(stream) if shared else stream


_AGENTS: weakref.WeakSet[Agent] = weakref.WeakSet()


def _recover_all_from_fork() -> None:
    for agent in list(_AGENTS):
        agent._recover_from_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_recover_all_from_fork)


def _warn_if_untried_arms_take_all(
    trial: Trial, picks: list[int], allowed: list[int] | None
) -> None:
    picked = set(picks)
    # With a proper prior an untried arm wins by chance, and a few wins in a row mean nothing.
    by_chance = has_proper_prior(getattr(trial.policy, "model", None))
    if len(picks) < len(picked) + (9 if by_chance else 1):
        return
    tried = trial.history.tried()
    passed_over = tried if allowed is None else tried.intersection(allowed)
    if passed_over and tried.isdisjoint(picked):
        untried = quoted([trial.arms[pick] for pick in sorted(picked)])
        warnings.warn(
            f"all {len(picks)} picks of this batch went to arms with no reward yet: {untried}. "
            "Give them a few picks, and choose the rest with select(n, among=[the other arms])",
            stacklevel=3,
        )
