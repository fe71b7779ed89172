"""Risk functionals, by family."""

from riskts.risks.base import Risk
from riskts.risks.tails import CVaR, Mean

__all__ = ["CVaR", "Mean", "Risk"]
