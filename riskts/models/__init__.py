"""Posteriors over an arm's reward distribution."""

from riskts.models.base import Model
from riskts.models.custom import cautions_of as cautions_of
from riskts.models.custom import inference_of as inference_of
from riskts.models.finite import BetaModel, DirichletModel
from riskts.models.gaussian import GaussianModel
from riskts.models.inference import Inference as Inference
from riskts.models.linear import LinearModel
from riskts.models.nonparametric import NonparametricModel
from riskts.models.segmented import SegmentedModel

__all__ = [
    "BetaModel",
    "DirichletModel",
    "GaussianModel",
    "LinearModel",
    "Model",
    "NonparametricModel",
    "SegmentedModel",
]
