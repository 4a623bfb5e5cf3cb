"""The whole distribution of an outcome under an intervention, with honest uncertainty."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dodensity.errors import DataWarning, InputError, OverlapWarning

if TYPE_CHECKING:
    from dodensity import data, metrics, models, plots
    from dodensity.fitting import fit
    from dodensity.results import (
        Bounds,
        Comparison,
        Conditional,
        Curve,
        Decomposition,
        Diagnostics,
        Distribution,
        Estimate,
        JointComparison,
        JointDistribution,
        Region,
        Sensitivity,
    )
    from dodensity.study import Study

__version__ = "0.5.0"
__all__ = [
    "Bounds",
    "Comparison",
    "Conditional",
    "Curve",
    "DataWarning",
    "Decomposition",
    "Diagnostics",
    "Distribution",
    "Estimate",
    "InputError",
    "JointComparison",
    "JointDistribution",
    "OverlapWarning",
    "Region",
    "Sensitivity",
    "Study",
    "data",
    "fit",
    "metrics",
    "models",
    "plots",
]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `dodensity --help` loads no numerical library.
    if name in ("data", "metrics", "models", "plots"):
        return import_module(f"dodensity.{name}")
    if name in __all__:
        home = {"fit": "fitting", "Study": "study"}.get(name, "results")
        return getattr(import_module(f"dodensity.{home}"), name)
    raise AttributeError(f"module 'dodensity' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
