"""Conditional density models, p(y | z). They can be used without any causal question."""

from dodensity.models.base import DensityModel
from dodensity.models.mcd import MCD

__all__ = ["MCD", "DensityModel"]
