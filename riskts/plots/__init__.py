"""Figures. One-panel plots take `ax=` and return the Axes; the others return the Figure."""

from riskts.plots.bandit import plot_arms
from riskts.plots.results import plot_pulls, plot_regret

__all__ = ["plot_arms", "plot_pulls", "plot_regret"]
