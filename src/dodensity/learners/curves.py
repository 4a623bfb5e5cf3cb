"""A few smooth functions of one column."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from dodensity.arrays import Array

N_CURVES = 5
KNOT_LEVELS = np.array([0.02, 0.1, 0.25, 0.42, 0.58, 0.75, 0.9, 0.98])
_FINE_LEVELS = ndtr(np.linspace(-2.2, 2.2, 16))
_NORMAL_KNOTS = ndtri(KNOT_LEVELS)


@dataclass(frozen=True)
class Curves:
    """A spline basis for one standardised column, smoothest function first.

    The functions are the principal components of smoothed |x - knot| at the column's quantiles,
    with the straight line partialled out. A long-tailed column is first compressed by an inverse
    hyperbolic sine, and the compressed column is then the first curve.
    """

    warp: tuple[float, float] | None  # the centre and scale of an inverse hyperbolic sine
    knots: Array
    roundness: Array
    mixing: Array
    sizes: Array  # how large each curve is expected to be, relative to a straight line

    @classmethod
    def fit(cls, x: Array, fine: bool) -> tuple[Self, Array]:
        """The basis, and its values at `x` in single precision.

        `fine` doubles the number of curves, for the column whose effect is the question.
        """
        ordered = np.sort(x)
        quantiles = ordered[(KNOT_LEVELS * len(x)).astype(int)]
        warp = choose_warp(quantiles)
        if fine:
            quantiles = ordered[(_FINE_LEVELS * len(x)).astype(int)]
        knots = np.unique(quantiles[(quantiles > ordered[0]) & (quantiles < ordered[-1])])
        if len(knots) < 2:
            knots = np.quantile(np.unique(x), [0.35, 0.65])
        knots = warped(knots, warp)
        roundness = np.gradient(knots) / 2
        raw = _hinges(warped(x, warp), knots, roundness)
        gram = raw @ raw.T / len(x)
        residualise = np.hstack(
            [-np.linalg.solve(gram[:2, :2], gram[:2, 2:]).T, np.eye(len(knots))]
        )
        spread = np.sqrt(np.maximum(np.diag(residualise @ gram @ residualise.T), 1e-12))
        residualise /= spread[:, None]
        variances, vectors = np.linalg.eigh(residualise @ gram @ residualise.T)
        kept = np.flatnonzero(variances > (1e-4 if fine else 1e-3))[::-1][: N_CURVES << fine]
        sizes = np.sqrt(variances[kept])
        mixing = (vectors[:, kept] / sizes).T @ residualise
        sizes /= 2 * sizes.max(initial=1e-12)
        if warp:
            standardise = np.r_[-gram[0, 1], 1, np.zeros(len(knots))] / raw[1].std()
            mixing, sizes = np.vstack([standardise, mixing]), np.r_[1, sizes]
        return cls(warp, knots, roundness, mixing, sizes), (mixing @ raw).astype(np.float32)

    def __call__(self, x: Array, out: Array) -> None:
        np.matmul(self.mixing, _hinges(warped(x, self.warp), self.knots, self.roundness), out=out)


def choose_warp(quantiles: Array) -> tuple[float, float] | None:
    """The compression that makes the quantiles at `KNOT_LEVELS` most nearly normal, if any."""
    if np.diff(quantiles).min() <= 0 or _normality(quantiles) > 0.985:
        return None
    centres = np.repeat(quantiles[[0, 2, 3, 4, 5, 7]], 5)
    scales = np.tile([0.1, 0.25, 0.5, 1, 2], 6) * (quantiles[5] - quantiles[2])
    normality = _normality(np.arcsinh((quantiles - centres[:, None]) / scales[:, None]))
    best = np.argmax(normality)
    return (centres[best], scales[best]) if normality[best] > _normality(quantiles) else None


def _normality(quantiles: Array) -> Array:
    """The correlation of a normal Q-Q plot (Filliben, 1975) at `KNOT_LEVELS`."""
    return (
        quantiles @ _NORMAL_KNOTS / (len(_NORMAL_KNOTS) * _NORMAL_KNOTS.std() * quantiles.std(-1))
    )


def warped(x: Array, warp: tuple[float, float] | None) -> Array:
    return x if warp is None else np.arcsinh((x - warp[0]) / warp[1])


def _hinges(x: Array, knots: Array, roundness: Array) -> Array:
    hinges = np.empty((2 + len(knots), len(x)))
    hinges[0], hinges[1] = 1, x
    rounded = np.subtract(x, knots[:, None], out=hinges[2:])  # in place: this runs very often
    rounded *= rounded
    rounded += roundness[:, None] ** 2
    np.sqrt(rounded, out=rounded)
    return hinges
