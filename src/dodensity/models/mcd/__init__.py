"""Marginal Contrastive Discrimination on a pivot."""

from dodensity.models.mcd.model import MCD

__all__ = ["MCD"]
