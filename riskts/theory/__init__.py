"""Confidence intervals, K_inf and the lower bound on regret."""

from riskts.theory.divergence import kinf, lower_bound
from riskts.theory.intervals import confidence_interval

__all__ = ["confidence_interval", "kinf", "lower_bound"]
