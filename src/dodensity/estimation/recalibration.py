"""The correction for several doses, where kernels would find too few rows.

Each outcome's rank under the model, as a normal score, would be standard normal whatever the
doses if the model were right. The scores are regressed on terms in the doses; the model is shifted
by the trend found, and its tails and shape are taken from what the trend leaves.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from dodensity.arrays import Array, Rng, chunks, effective_size
from dodensity.data.rows import Rows
from dodensity.estimation.folds import MAX_TRAINING_ROWS
from dodensity.estimation.trend_terms import TrendTerms
from dodensity.models.learners import Sample
from dodensity.treatments.treatment import Intervention, Treatment
from dodensity.treatments.weights import MIN_EFFECTIVE_ROWS, Unsupported

_EDGE = 1e-12
_LEVELS = ndtr(np.linspace(-3.5, 3.5, 101))


def _probit(p: Array) -> Array:
    return ndtri(np.clip(p, _EDGE, 1 - _EDGE))


@dataclass(frozen=True)
class RankTrend:
    """The regression within one arm and population. It serves every choice of doses."""

    rows: Rows
    treatment: Treatment
    terms: TrendTerms
    used: Array
    weights: Array  # of the used rows, adding up to 1
    features: Array  # rows x (terms at the row's own doses, then expectations)
    inverse_gram: Array
    coefficients: Array
    residuals: Array  # per row; for a tie, its expected value
    spread_residuals: Array  # per row; for a tie, a draw
    information: float  # below 1 if ties hide part of a shift

    @classmethod
    def fit(cls, rows: Rows, treatment: Treatment, ranks: Array, weights: Array, rng: Rng) -> Self:
        used = np.flatnonzero(weights)
        weights = weights[used] / weights.sum()
        low, high = _probit(ranks[used]).T
        draws = rng.random(len(used))

        some = np.sort(rng.permutation(len(used))[:MAX_TRAINING_ROWS])
        X = treatment.own_design(rows.design(used[some]), used[some])
        sample = Sample(X, weights[some], rows.units[used[some]], treatment.design_columns)
        errors = _within(low[some], high[some], draws[some])[0]
        terms = TrendTerms.fit(sample, rows.outcome[used[some]], errors)
        designs = (
            treatment.own_design(rows.design(index), index)
            for index in (np.arange(len(rows))[part] for part in chunks(len(rows), 8192))
        )
        features = np.vstack([np.c_[terms.of_doses(X), terms.of_confounders(X)] for X in designs])

        weighted = features[used].T * weights
        inverse_gram = np.linalg.pinv(weighted @ features[used], rtol=1e-9, hermitian=True)
        coefficients = np.zeros(features.shape[1])
        for _ in range(4):  # Newton steps of a probit fit; without ties the first is exact
            trend = features[used] @ coefficients
            expected, variance, _ = _within(low - trend, high - trend, draws)
            information = max(1 - weights @ variance, 0.02)
            coefficients = coefficients + inverse_gram @ (weighted @ expected) / information
        trend = features[used] @ coefficients
        residuals = np.zeros((2, len(rows)))
        residuals[0, used], _, residuals[1, used] = _within(low - trend, high - trend, draws)
        # A residual is too small by its row's pull on the fit.
        leverage = np.einsum("ji,ji->i", inverse_gram @ weighted, features[used].T)
        residuals[:, used] /= np.sqrt(np.maximum(1 - leverage, 0.1))
        return cls(
            rows, treatment, terms, used, weights, features, inverse_gram, coefficients,
            residuals[0], residuals[1], information,
        )  # fmt: skip

    def at(self, at: Intervention, members: Array) -> "Recalibration":
        self._check_inside(at)
        shifts, average = np.zeros(len(self.rows)), np.zeros(self.features.shape[1])
        for part in chunks(len(self.rows), 8192):
            confounders = self.rows.design(np.arange(len(self.rows))[part])
            terms = self.terms.of_doses(self.treatment.design(confounders, at.code, at.doses))
            moved = np.c_[terms, self.features[part, terms.shape[1] :]]
            shifts[part] = moved @ self.coefficients
            average += members[part] @ moved / members.sum()
        pulls = self.features @ (self.inverse_gram @ average)
        size = effective_size(self.weights * pulls[self.used])
        if size < MIN_EFFECTIVE_ROWS / 2:
            raise Unsupported(
                f"Given the confounders, the doses vary so little towards {at.description} that "
                f"the rows are worth only {size:.1f} there."
            )
        residuals = self.spread_residuals[self.used]
        order = np.argsort(residuals)
        below = self.weights[order].cumsum() - self.weights[order] / 2
        return Recalibration(self, shifts, pulls, np.interp(_LEVELS, below, residuals[order]))

    def _check_inside(self, at: Intervention) -> None:
        """Each dose may be common while their combination is unheard of."""
        doses = self.treatment.doses[self.used]
        centre, scale = doses.mean(0), np.maximum(doses.std(0), 1e-300)
        seen, asked = (doses - centre) / scale, (np.array(at.doses) - centre) / scale
        metric = np.linalg.inv(seen.T @ seen / len(seen) + 1e-9 * np.eye(len(centre)))
        if asked @ metric @ asked > np.sort(np.einsum("ij,ij->i", seen @ metric, seen))[-3]:
            raise Unsupported(f"No rows have a combination of doses like {at.description}.")


def _within(low: Array, high: Array, draws: Array) -> tuple[Array, Array, Array]:
    """The mean, the variance and a draw of a standard normal that lies between low and high."""
    start, mass = ndtr(low), ndtr(high) - ndtr(low)
    tied = mass > 1e-7
    mass = np.where(tied, mass, 1)
    below, above = np.exp(-(np.array([low, high]) ** 2) / 2) / np.sqrt(2 * np.pi) / mass
    nearest = np.clip(0, low, high)
    mean = np.where(tied, below - above, nearest)
    variance = np.where(tied, 1 + low * below - high * above - mean**2, 0)
    return mean, variance, np.where(tied, _probit(start + draws * mass), nearest)


@dataclass(frozen=True)
class Recalibration:
    """The trend's verdict on one intervention."""

    trend: RankTrend
    shifts: Array  # per row
    pulls: Array  # per row: its influence on the average shift, 1 being an equal share
    residual_quantiles: Array

    def thresholds(self, index: Array, model_cdf: Array) -> Array:
        """Rows x cells: the residual that would put the row's outcome at the top of each cell."""
        thresholds = _probit(model_cdf) - self.shifts[index, None]
        return np.where(model_cdf <= 0, -99, np.where(model_cdf >= 1, 99, thresholds))

    def cdf(self, index: Array, model_cdf: Array) -> Array:
        return self._residual_cdf(self.thresholds(index, model_cdf))

    def influence(self, index: Array, thresholds: Array) -> Array:
        """Rows x cells: each row's effect on the CDF, given the thresholds of a sample of rows.

        A row acts as one of the residuals, and through its pull on the shift.
        """
        trend, nodes = self.trend, self.residual_quantiles
        step = 0.2 * (nodes[65] - nodes[35]) / 2 + 1e-9
        rise = self._residual_cdf(thresholds + step) - self._residual_cdf(thresholds - step)
        pulled = (self.pulls[index] / trend.information - 1) * trend.residuals[index]
        above = 1 - np.array([np.searchsorted(np.sort(c), nodes) for c in thresholds.T]).T / len(thresholds)
        node = np.searchsorted((nodes[:-1] + nodes[1:]) / 2, trend.spread_residuals[index])
        return above[node] - pulled[:, None] * rise.mean(0) / (2 * step)

    def _residual_cdf(self, thresholds: Array) -> Array:
        return np.interp(thresholds, self.residual_quantiles, _LEVELS, left=0, right=1)
