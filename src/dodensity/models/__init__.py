"""Conditional density models, p(y | z). They can be used without any causal question."""

from dodensity.models.base import DensityModel
from dodensity.models.classifier_mcd import ClassifierMCD
from dodensity.models.flow import Flow
from dodensity.models.forest import Forest
from dodensity.models.joint import CNNLSTM, KDE, GaussianCopula, GaussianMixture
from dodensity.models.mcd import MCD

__all__ = [
    "CNNLSTM",
    "KDE",
    "MCD",
    "ClassifierMCD",
    "DensityModel",
    "Flow",
    "Forest",
    "GaussianCopula",
    "GaussianMixture",
]
