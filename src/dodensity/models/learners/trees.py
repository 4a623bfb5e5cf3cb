"""LightGBM, set up to give the same trees on every run."""

from typing import Any

from dodensity.arrays import Rng

try:
    import lightgbm
except OSError as error:
    raise ImportError(
        "LightGBM could not load the system's OpenMP library. Install it with "
        "`brew install libomp` on macOS, or `apt install libgomp1` on Debian and Ubuntu."
    ) from error

__all__ = ["lightgbm", "tree_settings"]


def tree_settings(rng: Rng, **settings: Any) -> dict[str, Any]:
    return {
        "seed": int(rng.integers(2**31)),
        "deterministic": True,
        "force_row_wise": True,
        "num_threads": 1,  # folds already run in parallel
        "verbosity": -1,
        "max_bin": 63,
        "feature_pre_filter": False,
        **settings,
    }
