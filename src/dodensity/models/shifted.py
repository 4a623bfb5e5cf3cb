"""Location-scale mixtures of one noise distribution."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, ndtr, ndtri

from dodensity.arrays import Array, cached_chunks
from dodensity.models.outcome import Laws
from dodensity.models.roots import solve_increasing


class StandardNormal:
    def cdf(self, y: Array) -> Array:
        return ndtr(y)

    def logpdf(self, y: Array) -> Array:
        return -(y**2 + np.log(2 * np.pi)) / 2

    def quantile(self, p: Array) -> Array:
        return ndtri(np.clip(p, 1e-15, 1 - 1e-15))


@dataclass(frozen=True)
class Shifted:
    """For each row, a mixture of shifted and rescaled copies of the noise distribution."""

    shares: Array  # copies x rows x 1, like the next two
    centres: Array
    spreads: Array
    noise: Laws

    def cdf(self, y: Array) -> Array:
        cdf: Array = np.empty(np.broadcast_shapes(y.shape, self.centres.shape[1:]))
        y = np.broadcast_to(y, cdf.shape)
        centres, precisions, shares = (
            np.broadcast_to(own, (len(own), len(cdf), 1))
            for own in (self.centres, 1 / self.spreads, self.shares)
        )
        for rows in cached_chunks(len(cdf), len(shares) * cdf.shape[1]):
            standardised = y[rows] - centres[:, rows]
            standardised *= precisions[:, rows]
            ranks = self.noise.cdf(standardised)
            cdf[rows] = ranks[0] if len(ranks) == 1 else (shares[:, rows] * ranks).sum(0)
        return cdf

    def logpdf(self, y: Array) -> Array:
        copies = self.noise.logpdf((y - self.centres) / self.spreads) - np.log(self.spreads)
        return logsumexp(copies, b=self.shares, axis=0)

    def quantile(self, p: Array) -> Array:
        copies = self.centres + self.spreads * self.noise.quantile(p)
        return solve_increasing(self.cdf, p, copies.min(0), copies.max(0))
