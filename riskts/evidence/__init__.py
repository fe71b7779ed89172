"""What rows say of each arm before any model: its rewards, on a mix of blocks common to all."""

from riskts.evidence.arms import Evidence
from riskts.evidence.cells import UnlinkedError
from riskts.evidence.sample import Sample, Support

__all__ = ["Evidence", "Sample", "Support", "UnlinkedError"]
