"""The whole distribution of an outcome under an intervention, with honest uncertainty."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dodensity.errors import DataWarning, InputError, OverlapWarning

if TYPE_CHECKING:
    from dodensity import data, models, plots
    from dodensity.results import Comparison, Curve, Distribution, Estimate
    from dodensity.study import Study, fit

__version__ = "0.2.0"
__all__ = [
    "Comparison",
    "Curve",
    "DataWarning",
    "Distribution",
    "Estimate",
    "InputError",
    "OverlapWarning",
    "Study",
    "data",
    "fit",
    "models",
    "plots",
]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `dodensity --help` loads no numerical library.
    if name in ("data", "models", "plots"):
        return import_module(f"dodensity.{name}")
    if name in ("fit", "Study"):
        return getattr(import_module("dodensity.study"), name)
    if name in ("Comparison", "Curve", "Distribution", "Estimate"):
        return getattr(import_module("dodensity.results"), name)
    raise AttributeError(f"module 'dodensity' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
