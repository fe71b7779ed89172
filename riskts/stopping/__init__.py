"""When to stop: rules with a bound on the chance of naming a wrong arm."""

from riskts.stopping.rule import StoppingRule
from riskts.stopping.sequence import confidence_sequence
from riskts.stopping.top_two import TopTwo
from riskts.stopping.verdict import Verdict
from riskts.stopping.verdict import verdict_on as verdict_on

__all__ = ["StoppingRule", "TopTwo", "Verdict", "confidence_sequence"]
