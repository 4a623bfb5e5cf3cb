"""Models of several outcomes at once. Each also serves a single outcome."""

from dodensity.models.joint.base import JointDensity
from dodensity.models.joint.cnn_lstm import CNNLSTM
from dodensity.models.joint.copula import GaussianCopula
from dodensity.models.joint.gaussian_mixture import GaussianMixture
from dodensity.models.joint.kde import KDE

__all__ = ["CNNLSTM", "KDE", "GaussianCopula", "GaussianMixture", "JointDensity"]
