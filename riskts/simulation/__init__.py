"""`simulate`, which checks a study, schedules it and returns its result."""

from riskts.simulation.simulator import simulate

__all__ = ["simulate"]
