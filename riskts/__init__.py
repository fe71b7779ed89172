"""Risk-aware Thompson sampling: bandits where the average is not what matters.

The names exported here are the public interface. The modules behind them may change.
"""

import importlib as _importlib
import typing as _typing

from riskts._version import __version__

if _typing.TYPE_CHECKING:
    from riskts.agent import Agent, Decision
    from riskts.arms import Bandit, ChangingBandit, Clipped, ContextualBandit, Discrete, Negated
    from riskts.comparison import compare, proxy_regret
    from riskts.diagnostics import calibration
    from riskts.evaluation import evaluate
    from riskts.logs import read_log
    from riskts.models import (
        BetaModel,
        DirichletModel,
        GaussianModel,
        LinearModel,
        Model,
        NonparametricModel,
        SegmentedModel,
    )
    from riskts.plots import (
        plot_arms,
        plot_calibration,
        plot_contexts,
        plot_learning,
        plot_posterior,
        plot_predictive,
        plot_pulls,
        plot_regret,
        plot_risk_profile,
        plot_stopping,
    )
    from riskts.policies import (
        IndexPolicy,
        Learner,
        OptimisticGittins,
        OptimisticThompson,
        Policy,
        Restarting,
        ThompsonSampling,
        Windowed,
        optimistic_distribution,
        tied,
    )
    from riskts.risks import (
        CPT,
        OCE,
        Constrained,
        CVaR,
        Distortion,
        Entropic,
        EVaR,
        Expectile,
        ExponentialSpectral,
        Lookback,
        Mean,
        MeanVariance,
        ProbabilityAtLeast,
        ProportionalHazard,
        Risk,
        Semivariance,
        Sharpe,
        Shortfall,
        Sortino,
        UpperCVaR,
        VaR,
        Variance,
        Wang,
        functional,
    )
    from riskts.simulation import simulate
    from riskts.stopping import StoppingRule, TopTwo, Verdict, confidence_sequence
    from riskts.storage import load, save
    from riskts.theory import confidence_interval, gaps, kinf, lower_bound

__all__ = [
    "CPT",
    "OCE",
    "Agent",
    "Bandit",
    "BetaModel",
    "CVaR",
    "ChangingBandit",
    "Clipped",
    "Constrained",
    "ContextualBandit",
    "Decision",
    "DirichletModel",
    "Discrete",
    "Distortion",
    "EVaR",
    "Entropic",
    "Expectile",
    "ExponentialSpectral",
    "GaussianModel",
    "IndexPolicy",
    "Learner",
    "LinearModel",
    "Lookback",
    "Mean",
    "MeanVariance",
    "Model",
    "Negated",
    "NonparametricModel",
    "OptimisticGittins",
    "OptimisticThompson",
    "Policy",
    "ProbabilityAtLeast",
    "ProportionalHazard",
    "Restarting",
    "Risk",
    "SegmentedModel",
    "Semivariance",
    "Sharpe",
    "Shortfall",
    "Sortino",
    "StoppingRule",
    "ThompsonSampling",
    "TopTwo",
    "UpperCVaR",
    "VaR",
    "Variance",
    "Verdict",
    "Wang",
    "Windowed",
    "__version__",
    "calibration",
    "compare",
    "confidence_interval",
    "confidence_sequence",
    "evaluate",
    "functional",
    "gaps",
    "kinf",
    "load",
    "lower_bound",
    "optimistic_distribution",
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
    "proxy_regret",
    "read_log",
    "save",
    "simulate",
    "tied",
]

# Where the names come from, lightest first. Together they take seconds to import, so each is loaded
# on first use.
_PACKAGES = [
    "arms",
    "risks",
    "models",
    "policies",
    "theory",
    "stopping",
    "logs",
    "diagnostics",
    "evaluation",
    "agent",
    "storage",
    "simulation",
    "comparison",
    "plots",
]


def __dir__() -> list[str]:
    return __all__


if not _typing.TYPE_CHECKING:  # so that type checkers still catch a misspelt name

    def __getattr__(name: str) -> object:
        if name in _PACKAGES:
            return _importlib.import_module(f"riskts.{name}")
        if name in __all__:
            for package in map(__getattr__, _PACKAGES):
                if name in package.__all__:
                    return globals().setdefault(name, getattr(package, name))
        raise AttributeError(f"module 'riskts' has no attribute {name!r}")
