"""Marginal Contrastive Discrimination as published, with any classifier."""

from dodensity.models.classifier_mcd.model import ClassifierMCD

__all__ = ["ClassifierMCD"]
