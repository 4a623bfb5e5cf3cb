"""The correction for several doses, where kernels would find too few rows.

Each outcome's rank under the model, as a normal score, would be standard normal whatever the
doses if the model were right. The scores' level and spread are regressed on terms in the doses.
The model is shifted and stretched by the trends found, and takes its shape from what they leave.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from dodensity.arrays import Array, Rng
from dodensity.data.rows import Rows
from dodensity.estimation.folds import MAX_TRAINING_ROWS
from dodensity.estimation.nuisances import Nuisances
from dodensity.estimation.trend_terms import ModelLevel, TrendTerms
from dodensity.models.learners import Sample
from dodensity.treatments.overlap import Unsupported, check_enough
from dodensity.treatments.treatment import Intervention, Treatment

_EDGE = 1e-12
_BEYOND = 99.0  # a score that no residual reaches
_LEVELS = ndtr(np.linspace(-3.5, 3.5, 101))


def _probit(p: Array) -> Array:
    return ndtri(np.clip(p, _EDGE, 1 - _EDGE))


@dataclass(frozen=True)
class RankTrend:
    """The regressions within one arm and population. They serve every choice of doses."""

    rows: Rows
    treatment: Treatment
    terms: TrendTerms
    level: ModelLevel | None
    weights: Array  # adding up to 1
    features: Array  # rows x (the level and terms at the row's own doses, then expectations)
    inverse_gram: Array
    coefficients: Array  # features x (shift, log stretch)
    errors: Array  # rows x (shift, log stretch): what the regressions leave
    residuals: Array  # each row's score without the trends
    residual_quantiles: Array
    information: float  # below 1 if ties hide part of a shift

    @classmethod
    def fit(
        cls, rows: Rows, treatment: Treatment, nuisances: Nuisances, weights: Array, rng: Rng
    ) -> Self:
        weights, draws = weights / weights.sum(), rng.random(len(rows))
        low, high = _probit(nuisances.ranks).T
        some = np.sort(rng.permutation(np.flatnonzero(weights))[:MAX_TRAINING_ROWS])
        X = treatment.own_design(rows.design(some), some)
        sample = Sample(X, weights[some], rows.units[some], treatment.design_columns)
        scores = _within(low, high, draws)[0][some]
        terms = TrendTerms.fit(sample, rows.outcome[some], scores)
        designs = (treatment.own_design(rows.design(i), i) for i in _indices(rows))
        features = np.vstack([np.c_[terms.of_doses(X), terms.of_confounders(X)] for X in designs])
        level, levels = ModelLevel.of(nuisances, rows.outcome[some]), np.zeros(len(rows))
        for index in _indices(rows):
            levels[index] = level(index, treatment.own_design(rows.design(index), index))
        is_rough = _explains(levels[some], scores, features[some], sample)
        features = np.c_[levels, features] if is_rough else features
        gram = features.T * weights @ features
        inverse_gram = np.linalg.inv(gram + 1e-7 * np.eye(len(gram)))
        projection = inverse_gram @ features.T * weights
        # A residual is too small by its cluster's pull on the fit.
        leverage = np.bincount(rows.units, np.einsum("ji,ij->i", projection, features))
        inflation = np.maximum(1 - leverage[rows.units], 0.25) ** -0.5

        shift = np.zeros(features.shape[1])
        for _ in range(5):  # Newton steps of a probit fit; without ties the first is exact
            expected, variance, drawn = _within(
                low - features @ shift, high - features @ shift, draws
            )
            information = max(1 - weights @ variance, 0.02)
            level_errors = expected / information
            shift = shift + projection @ level_errors
        sizes = np.abs(drawn * inflation) + 1e-9
        sizes = sizes / (weights @ sizes) - 1
        stretch = projection @ sizes
        errors = np.c_[level_errors, sizes - features @ stretch] * inflation[:, None]
        residuals = drawn / _factor(features @ stretch)

        order = np.flatnonzero(weights)[np.argsort(residuals[weights > 0])]
        quantiles = np.interp(
            _LEVELS, weights[order].cumsum() - weights[order] / 2, residuals[order]
        )
        return cls(
            rows,
            treatment,
            terms,
            level if is_rough else None,
            weights,
            features,
            inverse_gram,
            np.c_[shift, stretch],
            errors,
            residuals,
            quantiles,
            information,
        )

    def at(self, at: Intervention, members: Array) -> "Recalibration":
        self._check_inside(at)
        trends, average = np.zeros((len(self.rows), 2)), np.zeros(self.features.shape[1])
        distance = 0.0
        for index in _indices(self.rows):
            moved, shares = self.moved_features(at, index), members[index] / members.sum()
            trends[index] = moved @ self.coefficients
            average += shares @ moved
            distance += shares @ ((moved @ self.inverse_gram) * moved).sum(1)
        # At their own doses, the rows' mean squared distance is the number of features.
        if distance > 40 + 4 * len(average):
            raise Unsupported(
                f"Rows with these confounders never have doses near {at.description}: a dose "
                "nearly follows from the confounders or from the other doses."
            )
        pulls = self.features @ (self.inverse_gram @ average)
        check_enough(self.weights * pulls, self.rows.units, at)
        return Recalibration(self, at, trends[:, 0], _factor(trends[:, 1]), average, pulls)

    def moved_features(self, at: Intervention, index: Array) -> Array:
        """Rows x features, had the rows received these doses."""
        X = self.treatment.design(self.rows.design(index), at.code, at.doses)
        terms = self.terms.of_doses(X)
        terms = np.c_[self.level(index, X), terms] if self.level else terms
        return np.c_[terms, self.features[index, terms.shape[1] :]]

    def _check_inside(self, at: Intervention) -> None:
        """Each dose may be common while their combination is unheard of."""
        doses = self.treatment.doses[self.weights > 0]
        centre, scale = doses.mean(0), np.maximum(doses.std(0), 1e-300)
        seen, asked = (doses - centre) / scale, (np.array(at.doses) - centre) / scale
        metric = np.linalg.inv(seen.T @ seen / len(seen) + 1e-9 * np.eye(len(centre)))
        if asked @ metric @ asked > np.einsum("ij,ij->i", seen @ metric, seen).max():
            raise Unsupported(f"No rows have a combination of doses like {at.description}.")


def _indices(rows: Rows) -> list[Array]:
    return np.array_split(np.arange(len(rows)), 1 + len(rows) // 8192)


def _explains(column: Array, target: Array, features: Array, sample: Sample) -> bool:
    """Whether the column is clearly needed in a regression of the target on the features."""
    weighted, pair = features.T * sample.weights, np.c_[column, target]
    left = pair - features @ np.linalg.lstsq(weighted @ features, weighted @ pair)[0]
    # A smooth model leaves only the differences between folds, which go against held-out errors.
    if left[:, 0].var() < 0.015 * column.var():
        return False
    by_unit = np.bincount(sample.units, sample.weights * left.prod(1))
    return bool(by_unit.sum() ** 2 > 16 * (by_unit @ by_unit) + 1e-18)


def _factor(trend: Array) -> Array:
    return np.exp(np.clip(trend, -1.5, 1.5))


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
    """The trends' verdict on one intervention."""

    trend: RankTrend
    at: Intervention
    shifts: Array  # per row
    stretches: Array  # per row
    average: Array  # of the population's features at these doses
    pulls: Array  # per row: how much its error counts towards that average

    def cdf(self, index: Array, model_cdf: Array) -> Array:
        return self._residual_cdf(self._thresholds(index, model_cdf))

    def influence(self, sample: Array, model_cdf: Array) -> Callable[[Array], Array]:
        """A function that gives rows' effects on the CDF (rows x cells), from a sample of members.

        A row acts as one of the residuals, and through its pull on the two trends.
        """
        trend, nodes = self.trend, self.trend.residual_quantiles
        thresholds = self._thresholds(sample, model_cdf)
        ranks = np.array([np.searchsorted(np.sort(column), nodes) for column in thresholds.T]).T
        step = 0.1 * (nodes[65] - nodes[35]) + 1e-9
        rise = self._residual_cdf(thresholds + step) - self._residual_cdf(thresholds - step)
        slopes = np.array([rise, rise * thresholds]) / (2 * step)  # by shift, and by stretch
        moved = trend.moved_features(self.at, sample)
        moved += self.average - moved.mean(0)
        by_feature = trend.inverse_gram @ (moved.T @ slopes) / len(sample)
        # A change common to all residuals is undone by their own law, but ties hide part of it.
        undone = slopes.mean(1) * [[trend.information], [1]]

        def of_rows(index: Array) -> Array:
            node = np.searchsorted((nodes[:-1] + nodes[1:]) / 2, trend.residuals[index])
            pulls = trend.features[index] @ by_feature - undone[:, None]
            return (
                1 - ranks[node] / len(sample) - (trend.errors[index].T[:, :, None] * pulls).sum(0)
            )

        return of_rows

    def _thresholds(self, index: Array, model_cdf: Array) -> Array:
        """Rows x cells: the residual that would put the row's outcome at the top of each cell."""
        thresholds = (_probit(model_cdf) - self.shifts[index, None]) / self.stretches[index, None]
        return np.where(model_cdf <= 0, -_BEYOND, np.where(model_cdf >= 1, _BEYOND, thresholds))

    def _residual_cdf(self, thresholds: Array) -> Array:
        return np.interp(thresholds, self.trend.residual_quantiles, _LEVELS, left=0, right=1)
