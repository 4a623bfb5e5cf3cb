"""The losses of generalised linear models, as functions of a target and a linear predictor eta."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from dodensity.arrays import Array


@dataclass(frozen=True)
class Family:
    """`newton` gives the negative gradient of `loss` and its expected curvature."""

    objective: str  # LightGBM's name
    link: Callable[[Any], Any]
    loss: Callable[[Array, Array], Array]
    newton: Callable[[Array, Array], tuple[Array, Array]]
    free_dispersion: bool
    entry_threshold: float = 6  # the least z^2 that lets a term into the smooth learner

    def dispersion(self, gradient: Array, weights: Array, n_parameters: float) -> float:
        if not self.free_dispersion:
            return 1.0
        degrees = max(weights.sum() - n_parameters, 0.1 * weights.sum())
        return max(float(weights @ gradient**2) / degrees, 1e-8)


def _squared_loss(y: Array, eta: Array) -> Array:
    return (y - eta) ** 2 / 2


def _squared_newton(y: Array, eta: Array) -> tuple[Array, Array]:
    return y - eta, np.ones_like(eta)


def _logit(p: Array) -> Array:
    p = np.clip(p, 1e-12, 1 - 1e-12)
    return np.log(p / (1 - p))


def _logistic_loss(y: Array, eta: Array) -> Array:
    return np.maximum(eta, 0) + np.log1p(np.exp(-np.abs(eta))) - y * eta


def _logistic_newton(y: Array, eta: Array) -> tuple[Array, Array]:
    p = 0.5 + np.tanh(eta / 2) / 2  # several times quicker than expit
    return y - p, np.maximum(p * (1 - p), 1e-6)


def _gamma_loss(y: Array, eta: Array) -> Array:
    return y * np.exp(-np.maximum(eta, -30)) + eta


def _gamma_newton(y: Array, eta: Array) -> tuple[Array, Array]:
    return y * np.exp(-np.maximum(eta, -30)) - 1, np.ones_like(eta)


GAUSSIAN = Family("regression", np.positive, _squared_loss, _squared_newton, free_dispersion=True)
# A heuristic: propensities and spreads are divided by, which magnifies the noise of a term that
# enters in some folds only. So their terms must reach a higher threshold.
LOGISTIC = Family(
    "binary", _logit, _logistic_loss, _logistic_newton, free_dispersion=False, entry_threshold=9
)
GAMMA = Family("gamma", np.log, _gamma_loss, _gamma_newton, free_dispersion=True, entry_threshold=9)
