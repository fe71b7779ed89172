"""Frequentist rivals of Thompson sampling, built on the public `riskts.IndexPolicy`."""
