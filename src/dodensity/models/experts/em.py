"""EM for a mixture of experts (Jacobs and others, 1991; Jordan and Jacobs, 1994).

Each component is a Gaussian regression, and a softmax *gate* gives the components' probabilities.
Both are linear in the same features, and a component's coefficients are shared ones plus its own.
Every feature has a prior variance for each of these three uses, set by marginal likelihood (MacKay,
1992), so that irrelevant ones drop out. `df` are effective degrees of freedom.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dodensity.arrays import Array

_FLAT_VARIANCE = 100.0  # a prior variance that hardly shrinks
# Heuristics against overfitting:
_THRESHOLD = 2.0  # the z^2 below which a feature's variance goes to 0
_PRIOR_ROWS = 3.0  # the weight of the pooled covariance in each component's, in rows
_PARAMETER_COST = 1.5  # nats for each effective parameter; 1 would be Akaike's


@dataclass(frozen=True)
class Data:
    """Rows lie along the last axis. The first `n_free` features are not shrunk."""

    features: Array
    n_free: int
    Y: Array
    scales: Array  # of each outcome's noise
    weights: Array

    def take(self, rows: Array) -> Self:
        return type(self)(
            self.features[:, rows],
            self.n_free,
            self.Y[:, rows],
            self.scales[:, rows],
            self.weights[rows],
        )


@dataclass(frozen=True)
class Experts:
    shared: Array  # outcomes x features
    own: Array  # components x outcomes x features
    roots: Array  # components x outcomes x outcomes: Cholesky factors of the scaled noise
    gate: Array  # components x features

    def means(self, features: Array) -> Array:
        """Components x outcomes x rows."""
        return (self.shared + self.own) @ features

    def log_shares(self, features: Array) -> Array:
        """Components x rows."""
        return _normalised(self.gate @ features)[0]

    @property
    def variances(self) -> Array:
        """Components x outcomes."""
        return (self.roots**2).sum(2)


@dataclass(frozen=True)
class Priors:
    """The prior variances of the coefficients."""

    shared: Array  # outcomes x features
    own: Array  # features, relative to the noise
    gate: Array  # features

    @classmethod
    def vague(cls, data: Data) -> Self:
        n_features = len(data.features)
        own = np.where(np.arange(n_features) < data.n_free, 1, 0.01)
        return cls(np.ones((len(data.Y), n_features)), own, np.full(n_features, 0.1))

    def floored(self) -> Self:
        """Raises the variances from 0: a new component may need a feature that was dropped."""
        return type(self)(
            *map(np.maximum, (self.shared, self.own, self.gate), (1e-3, 3e-3, 1e-2), strict=True)
        )


@dataclass(frozen=True)
class Fit:
    experts: Experts
    priors: Priors
    memberships: Array  # components x rows: posterior probabilities
    log_densities: Array
    n_parameters: float
    score: float  # the log-likelihood, less the cost of the parameters


def fit_experts(data: Data, memberships: Array, priors: Priors, n_steps: int) -> Fit:
    """Runs EM from a guess at the memberships."""
    count, (n_outcomes, n_features) = len(memberships), priors.shared.shape
    roots = np.tile(0.5 * np.eye(n_outcomes), (count, 1, 1))
    gate = np.zeros((count, n_features))
    gate[:, 0] = np.log(memberships @ data.weights + 1)
    for _ in range(2):
        gate = _update_gate(data, memberships, gate, priors.gate)[0]
    experts = Experts(priors.shared * 0, np.zeros((count, n_outcomes, n_features)), roots, gate)
    return improve(data, Fit(experts, priors, memberships, memberships[0], 0, -np.inf), n_steps)


def improve(data: Data, fit: Fit, n_steps: int) -> Fit:
    for _ in range(n_steps):
        before, fit = fit.score, _step(data, fit)
        if abs(fit.score - before) < 1e-4 * data.weights.sum():
            break
    return fit


def evaluated(data: Data, fit: Fit) -> Fit:
    """The expectation step, on these rows."""
    experts = fit.experts
    whitened = np.linalg.inv(experts.roots) @ (
        (data.Y - experts.means(data.features)) / data.scales
    )
    log_normalisers = np.log(np.sqrt(2 * np.pi) * np.diagonal(experts.roots, 0, 1, 2)).sum(
        1, keepdims=True
    )
    joint = experts.log_shares(data.features) - (whitened**2).sum(1) / 2 - log_normalisers
    log_memberships, log_densities = _normalised(joint)
    log_densities -= np.log(data.scales).sum(0)
    score = data.weights @ log_densities - _PARAMETER_COST * fit.n_parameters
    memberships = np.exp(np.maximum(log_memberships, -30))
    return replace(fit, memberships=memberships, log_densities=log_densities, score=score)


def _step(data: Data, fit: Fit) -> Fit:
    """One iteration: updates the coefficients, the noise and the priors, then the memberships."""
    weights, priors, features = fit.memberships * data.weights, fit.priors, data.features
    noise = fit.experts.variances[:, :, None]
    weighted = features * (weights / (data.scales**2).mean(0))[:, None]
    grams, moments = weighted @ features.T, data.Y @ weighted.mT

    # With the own coefficients integrated out, each outcome's shared ones are one ridge fit.
    posterior = np.linalg.inv(grams + np.diag(1 / priors.own))
    shrinkage = posterior @ grams
    shared_gram = np.einsum("kij,ko->oij", shrinkage / priors.own[:, None], 1 / noise[..., 0])
    shared_posterior = np.linalg.inv(shared_gram + np.eye(len(features)) / priors.shared[:, None])
    shared_moment = (moments @ posterior / priors.own / noise).sum(0)
    shared = (shared_posterior @ shared_moment[..., None])[..., 0]
    own = (moments - shared @ grams) @ posterior

    shared_df = 1 - np.diagonal(shared_posterior, 0, 1, 2) / priors.shared
    inherited = ((shrinkage[:, None] @ shared_posterior) * shrinkage[:, None]).sum(3) / noise
    own_df = np.maximum(1 - (np.diagonal(posterior, 0, 1, 2)[:, None] + inherited) / priors.own, 0)
    df = own_df.mean(1).sum(1) + shared_df.mean(0).sum() * weights.sum(1) / weights.sum()
    roots = _noise_roots((data.Y - (shared + own) @ features) / data.scales, weights, df)
    gate, gate_df = _update_gate(data, fit.memberships, fit.experts.gate, priors.gate)

    priors = Priors(
        _variances(shared**2, shared_df, data.n_free),
        _variances((own**2 / noise).sum((0, 1)), own_df.sum((0, 1)), 1),
        _variances((gate**2).sum(0), gate_df, 1),
    )
    in_covariances = len(roots) * len(shared) * (len(shared) + 1) / 2
    n_parameters = shared_df.sum() + own_df.sum() + gate_df.sum() + in_covariances
    experts = Experts(shared, own, roots, gate)
    return evaluated(data, replace(fit, experts=experts, priors=priors, n_parameters=n_parameters))


def _noise_roots(residuals: Array, weights: Array, n_parameters: Array) -> Array:
    """Cholesky factors of each component's covariance, inflated to that of a new row's error."""
    scatter, sizes = (residuals * weights[:, None]) @ residuals.mT, weights.sum(1)
    pooled = scatter.sum(0) / sizes.sum()
    pooled = 0.9 * pooled + np.diag(0.1 * np.diag(pooled) + 1e-6)
    prior_rows = _PRIOR_ROWS + len(pooled) - 1
    degrees = np.maximum(sizes - 2 * n_parameters, sizes / 3) + prior_rows
    return np.linalg.cholesky((scatter + prior_rows * pooled) / degrees[:, None, None])


def _update_gate(data: Data, memberships: Array, gate: Array, prior: Array) -> tuple[Array, Array]:
    """The gate and its degrees of freedom, after two Newton steps for each component separately.

    The steps are halved, so that together they do not overshoot.
    """
    features, count = data.features, len(gate)
    if count == 1:
        return 0 * gate, 0 * prior
    shares = np.exp(_normalised(gate @ features)[0])
    curvature = data.weights * np.maximum(shares * (1 - shares), 0.005)
    posterior = np.linalg.inv(2 * (features * curvature[:, None]) @ features.T + np.diag(1 / prior))
    for _ in range(2):
        gradient = (data.weights * (memberships - shares)) @ features.T - gate / prior
        gate = gate + (posterior @ gradient[..., None])[..., 0]
        shares = np.exp(_normalised(gate @ features)[0])
    df = (1 - np.diagonal(posterior, 0, 1, 2) / prior).sum(0) * (count - 1) / count
    return gate - gate.mean(0), df


def _variances(squares: Array, df: Array, n_free: int) -> Array:
    """MacKay's update of the prior variances: squared coefficients over degrees of freedom."""
    variances = np.clip(squares / (_THRESHOLD * np.maximum(df, 1e-12)), 1e-7, _FLAT_VARIANCE)
    variances[..., :n_free] = _FLAT_VARIANCE
    return variances


def _normalised(logs: Array) -> tuple[Array, Array]:
    """The log-softmax along the first axis, and the log-sum-exp."""
    top = logs.max(0)
    total = top + np.log(np.exp(logs - top).sum(0))
    return logs - total, total
