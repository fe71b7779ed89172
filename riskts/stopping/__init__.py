"""When to stop: rules with a bound on the chance of naming a wrong arm."""

from riskts.stopping.sequence import confidence_sequence

__all__ = ["confidence_sequence"]
