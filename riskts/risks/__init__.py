"""Risk functionals, by family."""

from riskts.risks.base import Risk
from riskts.risks.base import check_risk as check_risk
from riskts.risks.normal import normal_grid as normal_grid
from riskts.risks.tails import CVaR, Mean
from riskts.risks.truth import true_gaps as true_gaps

__all__ = ["CVaR", "Mean", "Risk"]
