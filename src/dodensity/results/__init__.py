"""What a study answers with."""

from dodensity.results.comparison import Comparison
from dodensity.results.curve import Curve
from dodensity.results.distribution import Distribution
from dodensity.results.estimate import Estimate

__all__ = ["Comparison", "Curve", "Distribution", "Estimate"]
