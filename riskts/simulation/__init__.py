"""Studies: many runs of many policies, on one core or a cluster, and what they add up to."""

from riskts.simulation.comparison import compare
from riskts.simulation.proxy import proxy_regret
from riskts.simulation.study import simulate

__all__ = ["compare", "proxy_regret", "simulate"]
