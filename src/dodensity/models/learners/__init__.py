"""The regression and classification that outcome models and propensities share."""

from dodensity.models.learners.basis import Design
from dodensity.models.learners.classes import Classes
from dodensity.models.learners.families import GAUSSIAN
from dodensity.models.learners.sample import Sample
from dodensity.models.learners.smooth import Smooth, fit_smooth
from dodensity.models.learners.spread import Spread, fit_spread
from dodensity.models.learners.stack import Stack, fit_stack

__all__ = [
    "GAUSSIAN",
    "Classes",
    "Design",
    "Sample",
    "Smooth",
    "Spread",
    "Stack",
    "fit_smooth",
    "fit_spread",
    "fit_stack",
]
