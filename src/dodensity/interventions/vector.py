"""Several doses for everyone. Kernels would find too few rows, so regressions correct the model.

The model is shifted and stretched by the trends in its ranks, and takes its shape from what they
leave. This is only partly doubly robust.
"""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from dodensity.arrays import WIDE_CHUNK_ROWS, Array, chunks, thinned
from dodensity.data.treatment import Treatment
from dodensity.engine.chunk import Chunk, Sample
from dodensity.engine.factored import Matrix, Product
from dodensity.engine.settings import Method
from dodensity.errors import InputError
from dodensity.inference.grid import Grid
from dodensity.interventions.arm import Arm
from dodensity.interventions.dose import DoseWeighting, Unsupported, check_enough, check_in_range
from dodensity.interventions.population import Population
from dodensity.interventions.rank_trend import LEVELS, RankTrend, probit, stretch_factor
from dodensity.interventions.weighting import Correction, Weighting, Weights
from dodensity.nuisances.dose import RANKS
from dodensity.nuisances.outcome import grid_cdf

_BEYOND = 99.0  # a score that no residual reaches
_AVERAGED_ROWS, _SAMPLED_ROWS = 20_000, 1000


@dataclass(frozen=True)
class DoseVector(Arm):
    """Two or more doses, within an arm if the treatment has arms too."""

    nuisances = (*Arm.nuisances, RANKS)
    balances_in_sites = False
    simplest_method = "aipw"

    def plan(self, sample: Sample, population: Population) -> Weighting:
        everyone = sample.everyone.rows
        check_in_range(everyone.treatment, self, everyone.observed)
        of_arm = super().plan(sample, population)
        fit = partial(RankTrend.fit, sample, of_arm, sample.settings.seed)
        trend, weights = sample.once((RankTrend, self.key, population), fit), of_arm(sample)
        self._check_inside(sample.rows.treatment.doses[weights.weights > 0])

        average, distance = np.zeros(len(trend.coefficients)), 0.0
        weighting = TrendWeighting(self, population, of_arm.cap, trend=trend, average=average)
        members = thinned(np.flatnonzero(population.members(sample)), _AVERAGED_ROWS)
        shares = sample.rows.weights[members] / sample.rows.weights[members].sum()
        for part in chunks(len(members), WIDE_CHUNK_ROWS):
            moved = weighting.moved_features(sample, members[part])
            average = average + shares[part] @ moved
            distance += shares[part] @ ((moved @ trend.inverse_gram) * moved).sum(1)
        # At their own doses, the rows' mean squared distance is the number of features.
        if distance > 40 + 4 * len(average):
            raise Unsupported(
                f"Rows with these confounders never have doses near {self.description}: a dose "
                "nearly follows from the confounders or from the other doses.",
                self.key,
            )
        weighting = replace(weighting, average=average)
        check_enough(weighting.linear(sample).weights, sample.rows.units, self)
        return weighting

    @classmethod
    def check_options(cls, treatment: Treatment, method: Method, propensity: Any) -> None:
        if method == "ipw":
            raise InputError(
                "method='ipw' cannot weight for several doses. Use 'aipw' or 'plugin'."
            )
        super().check_options(treatment, method, propensity)

    def _check_inside(self, doses: Array) -> None:
        """Each dose may be common while their combination is unheard of."""
        centre, scale = doses.mean(0), np.maximum(doses.std(0), 1e-300)
        seen, asked = (doses - centre) / scale, (np.array(self.doses) - centre) / scale
        metric = np.linalg.inv(seen.T @ seen / len(seen) + 1e-9 * np.eye(len(centre)))
        if asked @ metric @ asked > np.einsum("ij,ij->i", seen @ metric, seen).max():
            raise Unsupported(
                f"No rows have a combination of doses like {self.description}.", self.key
            )


@dataclass(frozen=True)
class TrendWeighting(DoseWeighting):
    """The arm's weights, and the regressions that carry its rows to these doses."""

    trend: RankTrend = field(kw_only=True)
    average: Array = field(kw_only=True)  # of the population's features at these doses

    is_doubly_robust = False

    def linear(self, chunk: Chunk) -> Weights:
        weights, trend = self(chunk), self.trend
        # How much each row's residual counts in the regressions' fit at the population's average.
        factors = trend.of(chunk).features @ (trend.inverse_gram @ self.average)
        return replace(weights, weights=weights.weights * factors)

    def unadjusted(self, chunk: Chunk, weights: Weights) -> Array:
        """Those of a regression on the doses alone."""
        plain, doses = super().unadjusted(chunk, weights), chunk.rows.treatment.doses
        centre = np.average(doses, 0, plain)
        covariance = (doses - centre).T * plain @ (doses - centre) / plain.sum()
        slopes = np.linalg.lstsq(covariance, weights.assigned.doses - centre)[0]
        return plain * (1 + (doses - centre) @ slopes)

    def correction(self, sample: Sample, weights: Weights, grid: Grid) -> Correction:
        return _Recalibration.of(self, sample, weights, grid)

    def recalibrated(self, chunk: Chunk, index: Array, cdf: Array) -> Array:
        recalibrated = np.empty_like(cdf)
        for part in chunks(len(index), WIDE_CHUNK_ROWS):
            moved = self.moved_features(chunk, index[part])
            recalibrated[part] = self.residual_cdf(self.thresholds(moved, cdf[part]))
        return recalibrated

    def moved_features(self, chunk: Chunk, index: Array) -> Array:
        """Rows x features, had the rows received these doses."""
        trend, X = self.trend, self.at.assign(chunk.rows).design(chunk.rows, index)
        terms = trend.terms.of_doses(X)
        terms = np.c_[trend.level(chunk, index, X), terms] if trend.level else terms
        return np.c_[terms, trend.of(chunk).features[index, terms.shape[1] :]]

    def thresholds(self, moved: Array, cdf: Array) -> Array:
        """Rows x cells: the residual that would put the row's outcome at the top of each cell."""
        shifts, stretches = np.hsplit(moved @ self.trend.coefficients, 2)
        thresholds = (probit(cdf) - shifts) / stretch_factor(stretches)
        return np.where(cdf <= 0, -_BEYOND, np.where(cdf >= 1, _BEYOND, thresholds))

    def residual_cdf(self, thresholds: Array) -> Array:
        return np.interp(thresholds, self.trend.residual_quantiles, LEVELS, left=0, right=1)


@dataclass(frozen=True)
class _Recalibration:
    """The recalibrated CDF, and its influence function in place of residuals.

    With G the law of the regressions' residuals, the CDF is the mean over the population of

        G(u_i(y)),  where  u_i(y) = (probit F_i(y) - shift_i) / stretch_i

    A row moves it in two ways. Its residual r is part of G, which gives the share of rows with
    u_i(y) >= r. And it moves the coefficients by (X'X)^-1 x e, as in least squares, which gives
    that times the CDF's derivative in them. Both factors are tabulated once, on a few rows.
    """

    weighting: TrendWeighting
    by_residual: Array  # quantiles of r x cells: the share of rows with u_i(y) >= r
    by_coefficient: Array  # coefficients x cells: the derivative, times (X'X)^-1

    @classmethod
    def of(cls, weighting: TrendWeighting, sample: Sample, weights: Weights, grid: Grid) -> Self:
        trend, nodes = weighting.trend, weighting.trend.residual_quantiles
        few = sample.rows.typical(np.flatnonzero(weights.members), _SAMPLED_ROWS)
        X = weights.assigned.design(sample.rows, few)
        cdf = grid_cdf(sample, sample.folds[few], X, grid)
        moved = weighting.moved_features(sample, few)
        thresholds, cdf_at = weighting.thresholds(moved, cdf), weighting.residual_cdf
        ranks = np.array([np.searchsorted(np.sort(column), nodes) for column in thresholds.T]).T
        step = 0.1 * (nodes[65] - nodes[35]) + 1e-9
        rise = cdf_at(thresholds + step) - cdf_at(thresholds - step)
        slopes = np.array([rise, rise * thresholds]) / (2 * step)  # by shift, and by stretch
        moved += weighting.average - moved.mean(0)
        by_coefficient = trend.inverse_gram @ (moved.T @ slopes) / len(few)
        # A change common to all residuals is absorbed by their own law, but ties hide part of it.
        common = slopes.mean(1) * [[trend.information], [1]]
        by_residual = 1 - ranks / len(few)
        by_coefficient = np.vstack(list(np.hstack([by_coefficient, -common[:, None]])))

        # The sample's rows have corrected the model already, so on them it must average to 0.
        node, products = _inputs(trend, sample, weights.used)
        shares = weights.weights[weights.used] / weights.weights.sum()
        mean = (
            np.bincount(node, shares, len(nodes)) @ by_residual - shares @ products @ by_coefficient
        )
        return cls(weighting, by_residual - mean, by_coefficient)

    def __call__(self, chunk: Chunk, weights: Weights, cdf: Matrix) -> tuple[Matrix, Matrix]:
        recalibrated = partial(self.weighting.recalibrated, chunk, weights.needed)
        is_at_skeleton = isinstance(cdf, Product)
        cdf = replace(cdf, left=recalibrated(cdf.left)) if is_at_skeleton else recalibrated(cdf)
        node, products = _inputs(self.weighting.trend, chunk, weights.used)
        shape = (len(node), len(self.by_residual))
        at_node = csr_array((np.ones(len(node)), node, np.arange(len(node) + 1)), shape)
        return cdf, Product(at_node, self.by_residual) - Product(products, self.by_coefficient)


def _inputs(trend: RankTrend, chunk: Chunk, index: Array) -> tuple[Array, Array]:
    """For some rows: the nearest of the residuals' quantiles, and features times errors."""
    own, nodes = trend.of(chunk), trend.residual_quantiles
    features = np.c_[own.features[index], np.ones(len(index))]
    products = np.hstack([features * errors[:, None] for errors in own.errors[index].T])
    return np.searchsorted((nodes[:-1] + nodes[1:]) / 2, own.residuals[index]), products
