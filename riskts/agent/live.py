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

from riskts._checks import Seed, quoted
from riskts._checks import count as check_count
from riskts.agent.record import State, read_record, resume_stream, write_record
from riskts.agent.trial import Trial
from riskts.arms import check_labels
from riskts.diagnostics.beliefs import Beliefs, check_thompson
from riskts.diagnostics.cautions import cautions, optimism_moves
from riskts.diagnostics.summary import prob_best, summarise
from riskts.diagnostics.tree import posterior_tree
from riskts.models import inference_of
from riskts.policies import Policy, adjusts, check_policy
from riskts.policies.thompson import PosteriorPolicy
from riskts.rows import Rows
from riskts.rows.history import History
from riskts.rows.reading import position_of, positions_among, read_rows
from riskts.stopping import StoppingRule, Verdict, verdict_on
from riskts.storage.files import PathLike

LARGEST_BATCH = 10**7
_PLAIN_LABELS = frozenset({str, int, np.str_, np.int64})
_PLAIN_REWARDS = frozenset({float, int, bool, np.float64, np.float32, np.int64, np.bool_})


class Agent:
    """One live learner: ask it what to play, and tell it what happened.

    Rewards may come late and in any order. Every method is safe to call from several threads, and
    one that fails or is interrupted changes all or nothing.

    Args:
        policy: Any policy: Thompson sampling, one from `baselines`, or your own.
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
        horizon = None if horizon is None else check_count("horizon", horizon)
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
        """A copy of the rows so far, in order: `arm`, `reward`, and any other columns in use."""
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
            if trial.history.labelled:
                _warn_if_pooled(trial)
            if n is None and among is None:
                return trial.arms[learner.select(self._rng)]
            size = 1 if n is None else check_count("n", n, minimum=0)
            if size > LARGEST_BATCH:
                raise ValueError(f"n must be at most {LARGEST_BATCH:,}, got {size:,}")
            allowed = None if among is None else positions_among(among, trial.positions)
            picks = learner.select_batch(self._rng, size, allowed)
            _warn_if_untried_arms_take_all(trial, picks, allowed)
        labels = [trial.arms[pick] for pick in picks]
        return labels[0] if n is None else labels

    def update(
        self, arm: Any, reward: Any, *, count: Any = None, block: Any = None, unit: Any = None
    ) -> None:
        """Take one reward, or many: all of them or, after any error, none.

        Each argument is one value, or a column. Once a row has a block or a unit, all need one.
        Their labels are text, numbers or times; a DataFrame means each combination of its columns.

        Args:
            arm: A label, or a column of labels. The agent need not have chosen them.
            reward: A number, or a column of numbers, paired with `arm` by position. With one
                label, all are that arm's.
            count: The row stands for this many equal rows: a whole number, 0 or more.
            block: The conditions that the row met, such as a year, a site or a size of request.
                Arms are compared on one common mix of blocks.
            unit: Whose row it is, such as a user or a patient. Rows of one unit are one piece of
                evidence.
        """
        with self._lock:
            trial = self._trial
            plain = type(arm) in _PLAIN_LABELS and type(reward) in _PLAIN_REWARDS
            plain = plain and count is None and block is None and unit is None
            if plain and math.isfinite(reward) and not trial.history.labelled:
                trial.append(position_of(arm, trial.positions), float(reward))
            else:
                optional = {"count": count, "block": block, "unit": unit}
                trial.extend(read_rows(trial.positions, arm, reward, **optional))

    def add_arm(self, arm: Any, policy: Policy | None = None) -> None:
        """Add an arm with no rewards, after the others.

        Args:
            arm: Its label.
            policy: A policy to use from now on, where per-arm arguments no longer fit.
        """
        with self._lock:
            trial = self._trial
            self._replace_trial(check_labels([*trial.arms, arm]), trial.history, policy)

    def remove_arm(self, arm: Any, policy: Policy | None = None) -> None:
        """Remove an arm and its rows for good.

        Args:
            arm: Its label.
            policy: A policy to use from now on, where per-arm arguments no longer fit.
        """
        with self._lock:
            position = position_of(arm, self._trial.positions)
            if len(self.arms) == 1:
                raise ValueError(f"an agent needs at least one arm, and {arm!r} is its last")
            rows = self._rows().without_arm(position)
            self._replace_trial(rows.arms, History(rows.trimmed()), policy)

    def forget(self, keep: int, arm: Any = None) -> None:
        """Drop old rows for good. The agent is then as if it had seen only the others.

        Args:
            keep: How many of the latest rows to keep, counted over the whole history. A row is
                one row, whatever its `count`.
            arm: Count and drop the rows of this arm alone.
        """
        keep = check_count("keep", keep, minimum=0)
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
            _warn_if_pooled(trial)
            scores = trial.learner().scores(stream).copy()
        return pd.Series(scores, pd.Index(trial.arms, name="arm"), name="score")

    def prob_best(
        self, draws: int = 4000, rng: Seed = None, *, optimistic: bool = True
    ) -> pd.Series:
        """The chance that Thompson sampling picks each arm: that its draw has the highest ρ.

        Ties are shared. Arms that a Gaussian model must still try, or untried nonparametric ones,
        take all of it. Under `NonparametricModel` the picks' draws are optimistic, so this differs
        from the `prob_best` of `summary`. It warns where they differ by more than 0.1.

        Args:
            draws: The number of posterior draws.
            rng: Whatever `numpy.random.default_rng` takes.
            optimistic: If false, the chance of being best, as `summary` gives it.
        """
        beliefs, stream = (
            Beliefs.of(*self._snapshot(), optimistic=optimistic),
            self._side_stream(rng),
        )
        chances = prob_best(beliefs, beliefs.draw_rho(draws, stream))
        if warning := optimism_moves(beliefs, chances, draws, stream):
            warnings.warn(warning, stacklevel=2)
        return pd.Series(chances, pd.Index(beliefs.evidence.labels, name="arm"), name="prob_best")

    def summary(
        self,
        ci_prob: float = 0.9,
        draws: int = 4000,
        rng: Seed = None,
        *,
        control: Any = None,
        optimistic: bool = False,
    ) -> pd.DataFrame:
        """What is known of each arm. Warns of each reason to doubt it, such as a fragile lead.

        None of its figures says when to stop: `verdict` does.

        Args:
            ci_prob: The probability of the equal-tailed intervals.
            draws: The number of posterior draws.
            rng: Whatever `numpy.random.default_rng` takes.
            control: The arm that the others are measured against.
            optimistic: Use the draws of the picks, with `NonparametricModel`'s exploring atom.

        Returns:
            A row for each arm. The leader is the arm with the highest `median`.

            | column | |
            | --- | --- |
            | `n` | its number of rewards |
            | `rho`, `median` | the posterior mean and median of ρ |
            | `rho_low`, `rho_high` | the interval |
            | `prob_best` | the chance that it has the highest ρ, with ties shared |
            | `expected_loss` | E[max ρ − ρ], the cost of settling on it now |
            | `observed` | ρ of its own rows; with blocks, on their common mix |
            | `lift`, `lift_low`, `lift_high` | median and interval of its ρ less the control's |
            | `prob_better` | the chance that this is above 0, with ties shared |

        Raises:
            ValueError: If no chain of shared blocks links some of the arms.
        """
        beliefs = Beliefs.of(*self._snapshot(), optimistic=optimistic)
        if control is not None:
            positions = {label: place for place, label in enumerate(beliefs.evidence.labels)}
            control = position_of(control, positions, " as the control")
        summary = summarise(beliefs, ci_prob, draws, self._side_stream(rng), control)
        for caution in cautions(summary):
            warnings.warn(caution.text, stacklevel=2)
        return summary.table

    def verdict(self, rule: StoppingRule) -> Verdict:
        """Whether to stop, and if not, about how many more rewards it will take.

        Ask as often as you like, under any policy. The order of the rows does not matter.

        Raises:
            ValueError: If the rule has `bounds`, and a reward lies outside them or the rows have
                blocks or units; or if no chain of shared blocks links some of the arms.

        Examples:
            >>> import riskts as rt
            >>> agent = rt.Agent(rt.TopTwo(rt.Mean(), rt.BetaModel()), ["A", "B"])
            >>> agent.update(["A", "A", "B", "B"], [0, 1, 0, 1], count=[970, 30, 920, 80])
            >>> verdict = agent.verdict(rt.StoppingRule(rt.Mean(), bounds=(0, 1)))
            >>> verdict.done, verdict.best
            (True, 'B')
        """
        return verdict_on(rule, *self._snapshot())

    def posterior(
        self, draws: int = 4000, rng: Seed = None, *, optimistic: bool = False
    ) -> xr.DataTree:
        """Independent posterior draws as one chain, in the layout that ArviZ takes.

        The arguments are those of `summary`.

        Returns:
            The groups `posterior` (`rho` by chain, draw and arm, and the model's `p`, `weights`,
            or `mu` and `sigma`), `prior` where it is proper, and `observed_data` and
            `posterior_predictive`, which have a variable for each arm with rewards and are
            thinned on long histories.
        """
        policy, rows = self._snapshot()
        beliefs = Beliefs.of(policy, rows, optimistic=optimistic)
        return posterior_tree(check_thompson(policy), beliefs, draws, self._side_stream(rng))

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
    def _resume(cls, policy: Policy, record: State, rng: Seed) -> Self:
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

    def _record(self) -> State:
        with self._lock:
            return State(self._rows(), self.horizon, self._rng.bit_generator.state)

    def _snapshot(self) -> tuple[Policy, Rows]:
        """The policy and the rows at one moment. Reports then run outside the lock."""
        with self._lock:
            return self.policy, self._rows()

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


def beliefs_of(agent: Agent, *, optimistic: bool = False) -> Beliefs:
    """What an agent's reports start from, for the plots and the command."""
    if not isinstance(agent, Agent):
        raise TypeError(f"agent must be an Agent, got a {type(agent).__name__}")
    return Beliefs.of(*agent._snapshot(), optimistic=optimistic)


_AGENTS: weakref.WeakSet[Agent] = weakref.WeakSet()


def _recover_all_from_fork() -> None:
    for agent in list(_AGENTS):
        agent._recover_from_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_recover_all_from_fork)


def _warn_if_pooled(trial: Trial) -> None:
    if trial.history.labelled and len(trial.history) and not adjusts(trial.policy):
        warnings.warn(
            f"{type(trial.policy).__name__} pools all rows when it picks, whatever their blocks "
            "and units; ThompsonSampling adjusts for them",
            stacklevel=3,
        )


def _warn_if_untried_arms_take_all(
    trial: Trial, picks: list[int], allowed: list[int] | None
) -> None:
    picked = set(picks)
    # With a proper prior an untried arm wins by chance, and a few wins in a row mean nothing.
    policy = trial.policy
    by_chance = isinstance(policy, PosteriorPolicy) and inference_of(policy.model).proper_prior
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
