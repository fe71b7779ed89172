"""Studies: many runs of many policies, on one core or a cluster, and what they add up to."""

from riskts.simulation.comparison import compare

__all__ = ["compare"]
