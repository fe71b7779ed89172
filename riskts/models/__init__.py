"""Posteriors over an arm's reward distribution."""

from riskts.models.base import Model
from riskts.models.dirichlet import dirichlet_weights as dirichlet_weights
from riskts.models.finite import BetaModel, DirichletModel
from riskts.models.gaussian import GaussianModel
from riskts.models.nonparametric import NonparametricModel

__all__ = ["BetaModel", "DirichletModel", "GaussianModel", "Model", "NonparametricModel"]
