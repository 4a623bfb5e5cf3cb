"""Mixtures of Gaussian regressions with a gate, for one outcome or several."""

from dodensity.models.experts.mixture import Mixture, fit_mixture

__all__ = ["Mixture", "fit_mixture"]
