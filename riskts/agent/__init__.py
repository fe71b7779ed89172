"""One live learner."""

from riskts.agent.live import Agent

__all__ = ["Agent"]
