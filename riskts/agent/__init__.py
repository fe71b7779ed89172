"""One live learner."""

from riskts.agent.decisions import Decision
from riskts.agent.live import Agent

__all__ = ["Agent", "Decision"]
