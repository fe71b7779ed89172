"""What a posterior says: summaries, cautions, ArviZ trees and calibration."""

from riskts.diagnostics.ranks import calibration

__all__ = ["calibration"]
