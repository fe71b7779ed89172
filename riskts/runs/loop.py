"""One run of one policy: the round loop, and the streams of rewards that feed it."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from riskts._checks import Floats, Integers
from riskts._native import count_below, kernel
from riskts._streams import RngAddress, generator_at
from riskts.arms import Bandit
from riskts.models.state import Capacity
from riskts.policies import Policy, runs_on_engine, start_learner
from riskts.policies.learner import observe, pick
from riskts.policies.pace import SECONDS_PER_CALL, Pace
from riskts.rows import Table
from riskts.stopping import StoppingRule
from riskts.stopping.watch import Watch, most_atoms

# An arm's rewards are drawn in blocks of these sizes, the last repeating. Some distributions give
# other draws for other sizes, so the sizes must depend on nothing but the number of the block.
_BLOCKS = (256, 2048, 8192)
BYTES_PER_ARM = 8 * _BLOCKS[-1]


class Plan(NamedTuple):
    horizon: int
    checkpoints: Integers  # ascending rounds, the last of which is the horizon
    batch_size: int
    trace: bool
    rule: StoppingRule | None = None


class Ending(NamedTuple):
    """How a run under a stopping rule ended."""

    stopped_at: int
    stopped: bool
    recommended: int


class Run(NamedTuple):
    pulls: Integers  # checkpoints × arms
    actions: Any  # one for each round, or none without a trace
    rewards: Floats
    ending: Ending | None = None


class Environment(NamedTuple):
    """The bandit's side of a run."""

    predrawn: Floats  # arms × rewards drawn ahead, the next one last
    remaining: Integers
    pulls: Integers
    batch: Table  # rows that the policy has yet to see
    checkpoints: Integers
    run: Run


def play_run(
    policy: Policy,
    bandit: Bandit,
    plan: Plan,
    seed: int,
    instance: int,
    run: int,
    report: Callable[[int], object],
) -> Run:
    """Play one run. `report` hears of the rounds played as they go by, and may raise to stop it.

    The policy and each arm have a stream of their own, fixed by `seed`, `instance` and `run`.
    """
    n_arms = len(bandit.arms)
    rng, *arm_rngs = (
        np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(instance, run, stream)))
        for stream in range(n_arms + 1)
    )
    learner = start_learner(policy, n_arms, plan.horizon)
    if not runs_on_engine(policy):
        learner.domain.check_bandit(bandit)  # a user's policy may hand over a built-in learner
    batch = learner.prepare_run(plan.horizon, min(plan.batch_size, plan.horizon))
    world, blocks_drawn = _new_environment(n_arms, plan, batch), [0] * n_arms
    watch = None
    if plan.rule:
        capacity = Capacity(most_atoms(bandit, plan.horizon), plan.horizon)
        watch = Watch(plan.rule, policy, capacity, world.predrawn, world.remaining, world.pulls)

    def draw_ahead(arm: int) -> None:
        size = _BLOCKS[min(blocks_drawn[arm], len(_BLOCKS) - 1)]
        world.predrawn[arm, :size] = bandit.arms[arm].sample(size, arm_rngs[arm])[::-1]
        world.remaining[arm] = size
        blocks_drawn[arm] += 1

    for arm in range(n_arms):
        draw_ahead(arm)
    pace, played, reported, last_report = Pace(), 0, 0, time.perf_counter()
    look, ending = 0, None
    while played < plan.horizon and not ending:
        if played == look:
            look = watch.next_look(played, plan.batch_size, plan.horizon) if watch else plan.horizon
        played, last_arm = learner.run(_play, rng, world, played, pace.next_stop(played, look))
        if world.remaining[last_arm] == 0 and played < plan.horizon:
            if watch:
                watch.catch_up()
            draw_ahead(last_arm)
        if watch and played == look:
            ending = _ending(watch, learner, world, played, plan)
        if time.perf_counter() - last_report > SECONDS_PER_CALL:
            report(played - reported)
            reported, last_report = played, time.perf_counter()
    report(plan.horizon - reported)
    world.run.pulls[world.checkpoints > played] = world.pulls
    world.run.actions[played:], world.run.rewards[played:] = -1, np.nan
    return world.run._replace(ending=ending)


def _ending(
    watch: Watch, learner: Any, world: Environment, played: int, plan: Plan
) -> Ending | None:
    contest = watch.look()
    if contest.is_met():
        return Ending(played, True, contest.leader)
    if played < plan.horizon:
        return None
    if unseen := played % len(world.batch):
        learner.observe(world.batch[:unseen].view(np.ndarray))
    own = learner.recommend()
    return Ending(played, False, contest.leader if own is None else own)


def _new_environment(n_arms: int, plan: Plan, batch: Table) -> Environment:
    traced = plan.horizon * plan.trace
    return Environment(
        predrawn=np.empty((n_arms, _BLOCKS[-1])),
        remaining=np.zeros(n_arms, np.int64),
        pulls=np.zeros(n_arms, np.int64),
        batch=batch,
        checkpoints=np.array(plan.checkpoints, np.int64),
        run=Run(
            pulls=np.zeros((len(plan.checkpoints), n_arms), np.int64),
            actions=np.empty(traced, np.int32),
            rewards=np.empty(traced),
        ),
    )


@kernel
def _play(
    state: Any, rng_address: RngAddress, world: Environment, start: int, stop: int
) -> tuple[int, int]:
    """Play from round `start` until `stop`, or until an arm has no predrawn reward left.

    Returns the rounds played in all, and the last arm.
    """
    rng, batch_size, run = generator_at(rng_address), len(world.batch), world.run
    waiting, checkpoint = start % batch_size, count_below(world.checkpoints, start + 1)
    arm = 0
    for step in range(start, stop):
        arm = pick(state, rng)
        world.remaining[arm] -= 1
        world.pulls[arm] += 1
        reward = world.predrawn[arm, world.remaining[arm]]

        row = world.batch[waiting]
        row["arm"], row["reward"] = arm, reward
        waiting += 1
        if waiting == batch_size:
            for each in range(batch_size):
                observe(state, world.batch[each])
            waiting = 0

        if len(run.actions):
            run.actions[step], run.rewards[step] = arm, reward
        if step + 1 == world.checkpoints[checkpoint]:
            for each in range(len(world.pulls)):
                run.pulls[checkpoint, each] = world.pulls[each]
            checkpoint += 1
        if world.remaining[arm] == 0:
            return step + 1, arm
    return stop, arm
