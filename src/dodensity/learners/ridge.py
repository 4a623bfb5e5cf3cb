"""Generalised ridge regression whose penalties are set by marginal likelihood."""

import numpy as np

from dodensity.arrays import CHUNK_ROWS, Array, chunks
from dodensity.learners.families import LOGISTIC
from dodensity.learners.newton import FLAT_VARIANCE, Problem, combined, inverse_root, products, sums

_ROUNDS, _UPDATES_PER_ROUND = 5, 2
_STALE_HESSIAN = 0.4  # the standard deviation of a change in the log-odds that outdates it
_TILE = 128


def fit_ridge(
    problem: Problem, features: Array, blocks: Array, start: Array
) -> tuple[Array, Array]:
    """Coefficients, and each row's leave-one-out prediction.

    The coefficients of a block share one prior variance, which maximises the marginal likelihood by
    the fixed-point updates of MacKay (1992). Block 0 is not shrunk. The predictions take one Newton
    step from the full fit (Pregibon, 1981), which is exact for squared loss unless a leverage is
    capped at 0.95. No rows are held out, so the result does not depend on a seed.
    """
    family, weights = problem.family, problem.weights
    coefficients, n_parameters = start, float(np.count_nonzero(start))
    variances = np.bincount(blocks, start**2) / np.maximum(np.bincount(blocks), 1)
    eta = at_gram = combined(start, features)
    for round_ in range(_ROUNDS):
        gradient, curvature = family.newton(problem.target, eta)
        dispersion = family.dispersion(gradient, weights, n_parameters)
        if not round_ or (family is LOGISTIC and np.std(eta - at_gram) > _STALE_HESSIAN):
            gram, at_gram = products(features, weights * curvature), eta
        moment = gram @ coefficients + sums(features, weights * gradient)
        if not round_:
            variances += dispersion / gram[0, 0]
        for _ in range(_UPDATES_PER_ROUND):
            variances[0] = FLAT_VARIANCE
            penalties = dispersion / variances[blocks]
            root = inverse_root(gram + np.diag(penalties))
            proposal = root.T @ (root @ moment)
            degrees = np.maximum(1 - penalties * np.einsum("ij,ij->j", root, root), 1e-9)
            variances = np.bincount(blocks, proposal**2) / (np.bincount(blocks, degrees) + 1e-12)
            variances = np.clip(variances, 1e-10, FLAT_VARIANCE)
        is_settled = abs(degrees.sum() - n_parameters) < 0.04 * n_parameters + 0.3
        n_parameters = degrees.sum()
        coefficients, eta = problem.step(features, coefficients, eta, proposal, penalties)
        if is_settled and round_:
            break

    gradient, curvature = family.newton(problem.target, eta)
    variance = weights * _squared_norms(root.astype(features.dtype), features)
    return coefficients, eta - gradient * variance / np.maximum(1 - variance * curvature, 0.05)


def _squared_norms(root: Array, features: Array) -> Array:
    """The squared norm of each column of root @ features, for a lower triangular root."""
    norms = np.zeros(features.shape[1])
    for rows in chunks(len(norms), CHUNK_ROWS):
        for tile in chunks(len(root), _TILE):
            product = root[tile, : tile.stop] @ features[: tile.stop, rows]
            norms[rows] += np.einsum("ij,ij->j", product, product)
    return norms
