"""Figures. One-panel plots take `ax=` and return the Axes; the others return the Figure."""

from riskts.plots.bandit import plot_arms
from riskts.plots.calibration import plot_calibration
from riskts.plots.contexts import plot_contexts
from riskts.plots.posterior import plot_posterior
from riskts.plots.predictive import plot_predictive
from riskts.plots.results import plot_pulls, plot_regret
from riskts.plots.stopping import plot_stopping
from riskts.plots.sweeps import plot_learning, plot_risk_profile

__all__ = [
    "plot_arms",
    "plot_calibration",
    "plot_contexts",
    "plot_learning",
    "plot_posterior",
    "plot_predictive",
    "plot_pulls",
    "plot_regret",
    "plot_risk_profile",
    "plot_stopping",
]
