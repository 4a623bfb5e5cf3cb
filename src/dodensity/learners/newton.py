"""Losses, and the unshrunk fit of a few terms by Newton's method.

Features are terms x rows, and may be in single precision. Sums over many rows are in double.
"""

from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Self

import numpy as np
from scipy.linalg import lapack

from dodensity.arrays import CHUNK_ROWS, Array, chunks
from dodensity.learners.families import GAUSSIAN, Family

FLAT_VARIANCE = 100.0  # targets and atoms are standardised, so this hardly penalises
FAR_RESIDUAL = 6.0
_ROUNDING = 1e-6  # of a product in single precision
_MAX_STEPS = 6


@dataclass(frozen=True)
class Problem:
    """A target, its loss, and weights that add up to the effective sample size."""

    target: Array
    weights: Array
    family: Family

    def constant(self) -> float:
        return float(self.family.link(self.weights @ self.target / self.weights.sum()))

    def loss(self, eta: Array) -> float:
        return float(self.weights @ self.family.loss(self.target, eta))

    def step(
        self, features: Array, old: Array, eta: Array, new: Array, penalties: Array
    ) -> tuple[Array, Array]:
        """Moves from `old` towards `new` as far as lowers the penalised loss. Also gives eta."""
        move, change = new - old, combined(new - old, features)
        if self.family is GAUSSIAN:
            return new, eta + change
        start = self.loss(eta) + penalties @ old**2 / 2
        for share in 0.5 ** np.arange(8):
            new, moved = old + share * move, eta + share * change
            if self.loss(moved) + penalties @ new**2 / 2 <= start + 1e-6 * abs(start):
                return new, moved
        return old, eta


@dataclass(frozen=True)
class Optimum:
    """A fit, with what the tests of its terms and of new ones need."""

    family: Family
    features: Array
    coefficients: Array
    eta: Array
    weights: Array  # the problem's, but less for a far residual
    gradient: Array
    curvature: Array  # as of the last step but one, like the Gram matrix
    gram: Array
    covariance: Array  # of the coefficients, over the dispersion
    dispersion: float

    @classmethod
    def of(cls, problem: Problem, features: Array, coefficients: Array) -> Self:
        """From a start, under a penalty just large enough to survive collinearity and separation.

        Far residuals get Huber's (1964) weights, so that one outlier cannot steer least squares.
        """
        family, penalties = problem.family, np.full(len(features), 1 / FLAT_VARIANCE)
        eta = combined(coefficients, features)
        gradient, next_curvature = family.newton(problem.target, eta)
        for _ in range(_MAX_STEPS):
            weights, curvature = problem.weights, next_curvature
            if family is GAUSSIAN and np.abs(gradient).max() > FAR_RESIDUAL:
                weights = weights * FAR_RESIDUAL / np.maximum(np.abs(gradient), FAR_RESIDUAL)
            gram = products(features, weights * curvature)
            root = inverse_root(gram + np.diag(penalties))
            whitened = root @ (sums(features, weights * gradient) - penalties * coefficients)
            proposal = coefficients + root.T @ whitened
            coefficients, eta = problem.step(features, coefficients, eta, proposal, penalties)
            gradient, next_curvature = family.newton(problem.target, eta)
            dispersion = family.dispersion(gradient, weights, len(features))
            # Per row, the next step would gain about the square of what this one did.
            is_near = whitened @ whitened < 0.02 * dispersion * (weights @ curvature)
            if is_near or (family is GAUSSIAN and weights is problem.weights):
                break
        tests = (weights, gradient, curvature, gram, root.T @ root, dispersion)
        return cls(family, features, coefficients, eta, *tests)


def products(features: Array, weights: Array) -> Array:
    """The weighted cross-products X'WX, with enough on the diagonal to outweigh rounding."""
    roots = np.sqrt(weights).astype(features.dtype)
    gram = np.zeros((len(features), len(features)))
    for rows in chunks(len(weights), CHUNK_ROWS):
        scaled = features[:, rows] * roots[rows]
        gram += scaled @ scaled.T
    gram.flat[:: len(gram) + 1] *= 1 + _ROUNDING
    return gram


def sums(features: Array, values: Array) -> Array:
    """X'v, for a value in each row."""
    values, parts = values.astype(features.dtype), chunks(len(values), 8 * CHUNK_ROWS)
    return reduce(add, ((features[:, rows] @ values[rows]).astype(float) for rows in parts))


def combined(coefficients: Array, features: Array) -> Array:
    """The linear predictor."""
    return (coefficients.astype(features.dtype) @ features).astype(float)


def inverse_root(matrix: Array) -> Array:
    """The inverse of the lower Cholesky factor, so that root.T @ root inverts the matrix.

    Rounding can leave nearly equal features short of positive definite, so the diagonal is raised
    until they are not.
    """
    raised = _ROUNDING
    factor, failed = lapack.dpotrf(matrix.T, lower=True)
    while failed and raised < 1:
        raised *= 10
        factor, failed = lapack.dpotrf(matrix + np.diag(raised * np.diag(matrix)), lower=True)
    return lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
