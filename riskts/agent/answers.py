"""The arguments of `resolve`, checked against the decisions and turned into rows."""

from typing import Any, NamedTuple

import numpy as np

from riskts._checks import Integers, quoted
from riskts.agent.decisions import PENDING, Decision
from riskts.agent.trial import Trial
from riskts.rows import Rows
from riskts.rows.reading import read_ids, read_rows


class Answers(NamedTuple):
    rows: Rows  # one for each decision that was pending
    ids: Integers  # of those decisions
    dropped: Integers  # the ids that `forget` or `remove_arm` has dropped


def read_answers(trial: Trial, decision: Any, reward: Any, **optional: Any) -> Answers:
    if isinstance(decision, Decision):
        raise TypeError(f"resolve takes a decision's id, got {decision!r}; pass decision.id")
    ids, decisions = read_ids(decision), trial.decisions
    if np.ndim(decision) and np.isscalar(reward):
        reward = [reward] * len(ids)
    rows = read_rows(trial.positions, trial.arms[0], reward, **optional)
    if len(rows) != len(ids):
        raise ValueError(f"need a reward for each id, got {len(ids)} ids and {len(rows)} rewards")
    if (unknown := (ids < 1) | (ids > decisions.last_id)).any():
        made = f"the ids run from 1 to {decisions.last_id}" if decisions.last_id else "none is made"
        raise ValueError(f"unknown decision {ids[unknown][0]}; {made} so far")

    places, here = decisions.places_of(ids)
    rows, dropped, ids = rows[here], ids[~here], ids[here]
    _, firsts, first_of = np.unique(ids, return_index=True, return_inverse=True)
    if len(firsts) < len(ids):
        _check_same(ids, rows, rows[firsts[first_of]])
    earlier = decisions.stamps.row[places]
    if (resolved := earlier != PENDING).any():
        _check_same(ids[resolved], rows[resolved], trial.rows()[earlier[resolved]])

    new = np.sort(firsts[~resolved[firsts]])
    rows, picks = rows[new].trimmed(), decisions.picks.rows(trial.arms)[places[new]].trimmed()
    for name in ("arm", *picks.used):
        rows.table[name] = picks.table[name]
    return Answers(Rows(rows.table, rows.arms, {**rows.used, **picks.used}), ids[new], dropped)


def _check_same(ids: Integers, rows: Rows, earlier: Rows) -> None:
    for name in ("reward", *rows.used):
        for decision, new, old in zip(
            ids, _values(rows, name), _values(earlier, name), strict=True
        ):
            if new != old:
                raise ValueError(
                    f"decision {decision} is already resolved with the {name} {quoted(old)}, got "
                    f"{quoted(new)}; a decision is resolved once"
                )


def _values(rows: Rows, name: str) -> list[Any]:
    return rows.values(name) if name in ("reward", *rows.used) else [None] * len(rows)
