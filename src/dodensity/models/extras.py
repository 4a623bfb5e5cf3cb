"""Models whose libraries are not installed by default."""

from importlib.util import find_spec
from typing import Literal

from dodensity.errors import MissingExtra

Extra = Literal["torch", "catboost"]

_PACKAGES = {"torch": ("torch", "zuko"), "catboost": ("catboost",)}


def is_installed(extra: Extra) -> bool:
    return all(find_spec(package) for package in _PACKAGES[extra])


def require(extra: Extra, model: str) -> None:
    if not is_installed(extra):
        raise MissingExtra(
            f"{model} needs {' and '.join(_PACKAGES[extra])}. "
            f'Install with: pip install "dodensity[{extra}]"'
        )
