"""Mixtures of Gaussian regressions with a gate, for one outcome or several."""

from dodensity.models.experts.mixture import Mixture, Start, fit_mixture

__all__ = ["Mixture", "Start", "fit_mixture"]
