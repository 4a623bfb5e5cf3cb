"""A Gaussian copula over the outcomes, with kernel density estimates as its marginals."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from dodensity.arrays import Array, Rng
from dodensity.learners import GAUSSIAN, Design
from dodensity.learners.basis import Basis
from dodensity.learners.newton import Problem
from dodensity.learners.ridge import fit_ridge
from dodensity.models.joint.base import JointDensity
from dodensity.models.joint.scores import Gaussians, JointScores
from dodensity.models.marginal import fit_marginal
from dodensity.models.transform import Scored, Transform

_NODES = 400


class GaussianCopula(JointDensity):
    """A Gaussian copula, as compared in Kim (2025); see `CNNLSTM` for the reference.

    Each outcome's normal score is linear in the columns, with correlated normal errors. The scores
    come from kernel density estimates with cross-validated bandwidths. Slopes other than the
    treatment's are shrunk by ridge regression.

    Parameters
    ----------
    random_state
        Fixes the breaking of ties.
    """

    def __init__(self, *, random_state: int | None = 0) -> None:
        self.random_state = random_state

    def _fit_joint(self, scored: list[Scored], rng: Rng) -> JointScores:
        design = scored[0].design
        weights, transforms = design.sample.weights, [_to_normal(s) for s in scored]
        pairs = zip(transforms, scored, strict=True)
        normals = [np.clip(transform(s.y), -5, 5) for transform, s in pairs]
        slopes, residuals = zip(*(_regression(design, y) for y in normals), strict=True)
        covariance = np.array(residuals) * weights @ np.array(residuals).T / weights.sum()
        root = np.linalg.cholesky(covariance + 1e-6 * np.eye(len(scored)))
        return JointScores(transforms, Linear(design.basis, np.array(slopes).T, root))


def _to_normal(scored: Scored) -> Transform:
    marginal = fit_marginal(scored.scores, scored.design.sample.weights)
    # The nodes stop short of the extremes, or one outlier would set the slope of the tail.
    ends = np.quantile(scored.scores, [0.005, 0.995], method="nearest")
    ends = np.clip(ends, *np.sort(scored.scores)[[1, -2]]) if len(scored.scores) > 9 else ends
    low, high = ndtri(marginal.cdf(ends[None])[0])
    nodes = np.linspace(low, high, _NODES)
    outcomes = scored.transform.inverse(marginal.quantile(ndtr(nodes)[None])[0])
    return Transform.through(outcomes, nodes, scored.bounds)


def _regression(design: Design, y: Array) -> tuple[Array, Array]:
    """Coefficients, and leave-one-out residuals."""
    features = _features(design.basis, design.sample.X).T
    shrunk = np.r_[False, ~np.isin(np.arange(len(features) - 1), design.treatments)]
    problem = Problem(y, design.sample.information(y), GAUSSIAN)
    coefficients, held_out = fit_ridge(problem, features, 1 * shrunk, np.zeros(len(features)))
    return coefficients, y - held_out


def _features(basis: Basis, X: Array) -> Array:
    return np.c_[np.ones(len(X)), basis.linear(X).T]


@dataclass(frozen=True)
class Linear:
    basis: Basis
    coefficients: Array
    root: Array

    def at(self, X: Array) -> Gaussians:
        means = _features(self.basis, X) @ self.coefficients
        roots = np.broadcast_to(self.root, (len(X), 1, *self.root.shape))
        return Gaussians(np.zeros((len(X), 1)), means[:, None], roots)
