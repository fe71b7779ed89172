"""What the runs of a result add up to."""

from riskts.comparison.proxy import proxy_regret
from riskts.comparison.table import compare

__all__ = ["compare", "proxy_regret"]
