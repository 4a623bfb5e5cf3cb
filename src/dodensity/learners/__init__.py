"""The regression and classification that outcome models and propensities share."""

from dodensity.learners.basis import Design
from dodensity.learners.classes import Classes
from dodensity.learners.families import GAUSSIAN
from dodensity.learners.selection import Selection
from dodensity.learners.smooth import Smooth, fit_smooth, shrunk
from dodensity.learners.spread import Spread, fit_spread, rough_spread
from dodensity.learners.stack import Stack, fit_stack
from dodensity.learners.training_set import TrainingSet

__all__ = [
    "GAUSSIAN",
    "Classes",
    "Design",
    "Selection",
    "Smooth",
    "Spread",
    "Stack",
    "TrainingSet",
    "fit_smooth",
    "fit_spread",
    "fit_stack",
    "rough_spread",
    "shrunk",
]
