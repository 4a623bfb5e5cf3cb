"""Conditional kernel density estimation."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, logsumexp, ndtr, softmax

from dodensity.arrays import Array, Rng, thinned
from dodensity.learners import Design
from dodensity.learners.basis import Basis
from dodensity.models.cells import CellLaws, edges
from dodensity.models.joint.base import JointDensity
from dodensity.models.joint.scores import JointScores, draw_components
from dodensity.models.transform import Scored

_MAX_COLUMNS = 20
_TUNING_ROWS = 400
_CELLS = 512
_ARM_PRECISION = 30.0  # so high that one arm's rows say next to nothing about another


class KDE(JointDensity):
    """A conditional kernel density estimate (Rosenblatt, 1969), with Gaussian product kernels.

    Each column and each outcome has its own bandwidth, and together they maximise the
    leave-one-out likelihood. Arms are matched exactly. Of the other columns, the 20 most
    associated with the outcomes are used.

    Parameters
    ----------
    max_rows
        The most training rows to keep. Every query takes time in proportion to them.
    random_state
        Fixes which rows are kept, and the breaking of ties.
    """

    keeps_rows = True

    def __init__(self, *, max_rows: int = 3000, random_state: int | None = 0) -> None:
        self.max_rows = max_rows
        self.random_state = random_state

    def _fit_joint(self, scored: list[Scored], rng: Rng) -> JointScores:
        scores = np.column_stack([s.scores for s in scored])
        design = Design.of(scored[0].design.sample, scores.T)
        columns = design.treatments + design.ranked[:_MAX_COLUMNS]
        kept = rng.permutation(len(scores))[: self.max_rows]
        sample, Z, scores = design.sample.take(kept), design.atoms[columns].T[kept], scores[kept]
        is_arm = design.binary[columns] & np.isin(columns, design.treatments)
        inverses = _inverse_bandwidths(Z, scores, sample.weights, sample.units, is_arm)
        of_columns, of_scores = np.split(inverses, [len(columns)])
        model = Kernels(
            design.basis,
            columns,
            of_columns,
            Z * of_columns,
            np.log(sample.weights),
            scores,
            of_scores,
        )
        return JointScores([s.transform for s in scored], model)


def _log_kernel(points: Array, centres: Array) -> Array:
    """Minus half the squared distances: points x centres."""
    return points @ centres.T - (points**2).sum(-1)[..., None] / 2 - (centres**2).sum(1) / 2


def _inverse_bandwidths(
    Z: Array, scores: Array, weights: Array, units: Array, is_arm: Array
) -> Array:
    """For each column and then each outcome, by maximum likelihood with each unit left out."""
    both, n_columns = np.c_[Z, scores], Z.shape[1]
    tuning = thinned(np.arange(len(Z)), _TUNING_ROWS)
    prior = np.log(weights) - 1e4 * (units[tuning, None] == units)
    shares = weights[tuning] / weights[tuning].sum()

    def mean_squares(probabilities: Array, values: Array) -> Array:
        own = values[tuning]
        return shares @ (own**2 - 2 * own * (probabilities @ values) + probabilities @ values**2)

    def loss(logs: Array) -> tuple[float, Array]:
        scaled = both * np.exp(logs)
        columns, outcomes = scaled[:, :n_columns], scaled[:, n_columns:]
        near = log_softmax(prior + _log_kernel(columns[tuning], columns), axis=1)
        joint = near + _log_kernel(outcomes[tuning], outcomes)
        gradient = mean_squares(softmax(joint, axis=1), scaled)
        gradient -= np.r_[mean_squares(np.exp(near), columns), np.ones(scores.shape[1])]
        return -shares @ logsumexp(joint, axis=1) - logs[n_columns:].sum(), gradient

    exact = np.log(_ARM_PRECISION) / 2
    bounds = [(exact, exact) if arm else (-4, 3) for arm in is_arm] + [(-1, 4)] * scores.shape[1]
    start = np.r_[np.where(is_arm, exact, -0.3), np.ones(scores.shape[1])]
    options = {"maxiter": 15, "ftol": 1e-4}
    return np.exp(minimize(loss, start, jac=True, bounds=bounds, options=options).x)


@dataclass(frozen=True)
class Kernels:
    basis: Basis
    columns: list[int]
    column_scales: Array
    Z: Array  # already scaled
    log_weights: Array
    scores: Array
    score_scales: Array

    def at(self, X: Array) -> KernelLaws:
        Z = self.basis.linear(X)[self.columns].T * self.column_scales
        return KernelLaws(self, log_softmax(self.log_weights + _log_kernel(Z, self.Z), axis=1))


@dataclass(frozen=True)
class KernelLaws:
    kernels: Kernels
    log_shares: Array  # rows x training rows

    def logpdf(self, points: Array) -> Array:
        scales = self.kernels.score_scales
        points, centres = points * scales, self.kernels.scores * scales
        if len(points) == 1:
            # Each factor's largest term is taken out first, so that the product cannot underflow.
            logs = _log_kernel(points[0], centres)
            top = logs.max(1)
            logs = top + np.log(self._shares @ np.exp(logs.T - top) + 1e-300)
        else:
            pairs = zip(points.astype(np.float32), self.log_shares.astype(np.float32), strict=True)
            centres = centres.astype(np.float32)
            logs = np.array(
                [_logsumexp(_log_kernel(own, centres) + shares) for own, shares in pairs]
            )
        return logs + np.log(scales / np.sqrt(2 * np.pi)).sum()

    def sample(self, size: int, rng: Rng) -> Array:
        centres = self.kernels.scores[draw_components(self._shares, size, rng)]
        return centres + rng.standard_normal(centres.shape) / self.kernels.score_scales

    def marginal(self, j: int) -> CellLaws:
        gaps = (edges(_CELLS) - self.kernels.scores[:, [j]]) * self.kernels.score_scales[j]
        masses = self._shares @ np.diff(ndtr(gaps), prepend=0, append=1)
        return CellLaws((masses + 1e-14) / (1 + 1e-14 * _CELLS))

    @cached_property
    def _shares(self) -> Array:
        return np.exp(self.log_shares)


def _logsumexp(logs: Array) -> Array:
    """Along the last axis, in place: SciPy's logsumexp is several times slower."""
    top = logs.max(1)
    logs -= top[:, None]
    return top + np.log(np.exp(np.maximum(logs, -80, out=logs), out=logs).sum(1))
