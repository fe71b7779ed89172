"""What the figures of an agent start from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from riskts._checks import Floats, Integers, Seed, flag
from riskts.agent import Agent
from riskts.diagnostics import summarise
from riskts.diagnostics.draws import check_thompson, split_by_arm


@dataclass(frozen=True)
class Evidence:
    """A Thompson agent's history at one moment, and how its rewards are to be shown."""

    policy: Any
    labels: list[Any]
    actions: Integers
    rewards: Floats
    negate: bool
    reward_name: str

    @classmethod
    def of(cls, agent: Agent, negate: bool, label: str | None) -> "Evidence":
        if not isinstance(agent, Agent):
            raise TypeError(f"agent must be an Agent, got a {type(agent).__name__}")
        check_thompson(agent.policy)
        negate = flag("negate", negate)
        # The history first: another thread may add an arm, but none removes one.
        history, labels = agent.history, list(agent.arms)
        actions = pd.Index(labels).get_indexer(history["arm"])
        name = ("cost" if negate else "reward") if label is None else str(label)
        return cls(agent.policy, labels, actions, history["reward"].to_numpy(), negate, name)

    @property
    def sign(self) -> int:
        return -1 if self.negate else 1

    def by_arm(self, rows: int | None = None) -> dict[Any, Floats]:
        """Each arm's rewards, among the first `rows` of the history or in all of it."""
        return split_by_arm(self.labels, self.actions[:rows], self.rewards[:rows])

    def summary(
        self, policy: Any, rewards_by_arm: dict[Any, Floats], ci_prob: float, draws: int, rng: Seed
    ) -> pd.DataFrame:
        """The agent's summary, with ρ and its interval in the sign that is shown."""
        table = summarise(policy, rewards_by_arm, ci_prob=ci_prob, draws=draws, rng=rng)
        if not self.negate:
            return table
        return table.assign(
            rho=-table["rho"], rho_low=-table["rho_high"], rho_high=-table["rho_low"]
        )

    def merit(self, table: pd.DataFrame) -> Floats:
        """Ranks the arms of a summary by P(best), then by ρ."""
        rho = (self.sign * table["rho"]).fillna(-np.inf)
        return np.argsort(np.lexsort((rho, table["prob_best"]))).astype(float)

    def axis_name(self, functional: str) -> str:
        direction = " (lower\xa0is\xa0better)" * self.negate  # never split across lines
        return f"{functional} of {self.reward_name}{direction}"


def chance_name(table: pd.DataFrame) -> str:
    """While an arm has too few rewards, `prob_best` only says what is played next."""
    return "P(played next)" if table["rho"].isna().any() else "P(best)"
