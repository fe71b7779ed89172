"""A study: every policy on every bandit, many times."""

from collections.abc import Sequence
from dataclasses import dataclass

from riskts.arms import Bandit
from riskts.policies import Policy
from riskts.runs.loop import Plan


@dataclass(frozen=True)
class Study:
    """What is to be played. A single bandit is instance 0."""

    bandits: Sequence[Bandit]
    names: Sequence[str]
    policies: Sequence[Policy]
    plan: Plan
    runs: int
