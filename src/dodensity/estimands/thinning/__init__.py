"""Asking a large table's model about a random share of the rows, where that adds little noise."""

from dodensity.estimands.thinning.base import Thinning
from dodensity.estimands.thinning.binary import BinaryThinning
from dodensity.estimands.thinning.dose import DoseThinning

__all__ = ["BinaryThinning", "DoseThinning", "Thinning"]
