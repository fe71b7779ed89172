"""Confidence intervals, K_inf and the lower bound on regret."""

from riskts.theory.distance import gaps
from riskts.theory.divergence import kinf, lower_bound
from riskts.theory.intervals import confidence_interval

__all__ = ["confidence_interval", "gaps", "kinf", "lower_bound"]
