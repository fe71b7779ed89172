"""What a posterior says: summaries, ArviZ trees and calibration."""

from riskts.diagnostics.ranks import calibration
from riskts.diagnostics.summary import summarise as summarise

__all__ = ["calibration"]
