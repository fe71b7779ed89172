"""From a log to the figures of the answer."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from riskts.agent import Agent
from riskts.agent.live import beliefs_of
from riskts.cli.cautions import cautions
from riskts.cli.model import choose_model
from riskts.cli.options import Options
from riskts.diagnostics.summary import summarise
from riskts.logs.reader import Log, parse_log
from riskts.policies import ThompsonSampling

MOST_ARMS = 1000
LARGEST_REWARD = 1e100
"""Sums of squares stay finite below it."""
CI_PROB, DRAWS = 0.9, 4000


@dataclass(frozen=True)
class Advice:
    """The answer. `summary` is the agent's, in the file's sign; `agent` holds rewards."""

    options: Options
    agent: Agent
    model_words: str
    summary: pd.DataFrame
    overconfident: bool
    next: list[str]
    warnings: list[str]


def advise(options: Options) -> Advice:
    log = parse_log(
        options.log,
        options.arm,
        options.reward,
        drop_missing=options.drop_missing,
        encoding=options.encoding,
        decimal=options.decimal,
    )
    arms = _arms(log.table, options)
    _check_sizes(log, options)
    model, model_words = choose_model(log, options)
    # The picks get a stream of their own, and the summary the seed itself, as the figures do.
    (picking,) = np.random.default_rng(options.seed).spawn(1)
    agent = Agent(ThompsonSampling(options.risk, model), arms, rng=picking)
    agent.update(log.table.arm, options.sign * log.table.reward)

    report = summarise(beliefs_of(agent), CI_PROB, DRAWS, np.random.default_rng(options.seed))
    summary = report.table
    if options.lower_is_better:
        # Subtracted from 0, since negation would make -0.0.
        summary = summary.assign(
            rho=0 - summary.rho,
            rho_low=0 - summary.rho_high,
            rho_high=0 - summary.rho_low,
            observed=0 - summary.observed,
            median=0 - summary["median"],
        )
    doubts = cautions(options, report, log)
    return Advice(
        options,
        agent,
        model_words,
        summary,
        doubts.overconfident,
        _plan(agent, summary, options.next),
        doubts.warnings,
    )


def _arms(table: pd.DataFrame, options: Options) -> list[str]:
    arms = list(dict.fromkeys([*table.arm.unique(), *options.arms]))
    if not arms:
        raise ValueError(
            f"{options.log} has no rows with a reward; "
            "to plan a first round, name the arms with --arms A,B,C"
        )
    if len(arms) > MOST_ARMS:
        raise ValueError(
            f"the command compares up to {MOST_ARMS:,} arms, and the column {options.arm!r} gives "
            f"{len(arms):,}; check that --arm names the treatments, and not an identifier"
        )
    return arms


def _check_sizes(log: Log, options: Options) -> None:
    rule = f"rewards must lie within ±{LARGEST_REWARD:g}"
    rewards = log.table.reward.to_numpy()
    if len(rows := np.flatnonzero(abs(rewards) > LARGEST_REWARD)):
        raise ValueError(
            f"{rule}, but line {log.line(rows[0])} of {options.log} has {rewards[rows[0]]:g}; "
            "leave a missing reward empty"
        )
    for value in options.support or [options.best or 0]:
        if abs(value) > LARGEST_REWARD:
            raise ValueError(f"{rule}, got {value:g} in --support or --best")


def _plan(agent: Agent, summary: pd.DataFrame, size: int) -> list[str]:
    """The next `size` plays. An arm with no rows could take all or none: it gets an even share."""
    unknown = summary.index[summary.n == 0].tolist()
    known = summary.index[summary.n > 0].tolist()
    share = max(size // len(summary), 1) if known else size
    first = (unknown * share)[:size]
    if len(first) == size:
        return first
    return first + agent.select(size - len(first), among=known)
