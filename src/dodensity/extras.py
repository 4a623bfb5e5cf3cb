"""Features whose libraries are not installed by default."""

from importlib.util import find_spec
from typing import Literal

from dodensity.errors import MissingExtra

Extra = Literal["torch", "catboost", "dask"]

_PACKAGES = {"torch": ("torch", "zuko"), "catboost": ("catboost",), "dask": ("dask", "distributed")}


def is_installed(extra: Extra) -> bool:
    return all(find_spec(package) for package in _PACKAGES[extra])


def require(extra: Extra, feature: str) -> None:
    if not is_installed(extra):
        raise MissingExtra(
            f"{feature} needs {' and '.join(_PACKAGES[extra])}. "
            f'Install with: pip install "dodensity[{extra}]"'
        )
