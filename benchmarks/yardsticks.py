"""The truth, the error measures, and the estimators that ours is held against."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.stats import gaussian_kde, norm

from benchmarks.dose_scenarios import scenario_named

DECILES = np.arange(1, 10) / 10


@dataclass(frozen=True)
class Truth:
    """Each array has a row for each of the scenario's levels."""

    grid: np.ndarray
    cdfs: np.ndarray
    pdfs: np.ndarray
    means: np.ndarray
    deciles: np.ndarray

    def wasserstein(self, cdfs):
        return self._l1(cdfs, self.cdfs)

    def density_error(self, pdfs):
        return self._l1(pdfs, self.pdfs)

    def _l1(self, estimates, truths):
        return float(np.abs(estimates - truths).sum(1).mean() * (self.grid[1] - self.grid[0]))


@cache
def truth_of(name, batches=40):
    scenario = scenario_named(name)
    draws = np.sort(
        [
            np.concatenate([scenario.truth(level, 50_000, seed) for seed in range(batches)])
            for level in scenario.levels
        ]
    )
    low, high = np.quantile(draws, [1e-4, 1 - 1e-4])
    grid = np.linspace(low - 0.1 * (high - low), high + 0.1 * (high - low), 1500)
    cdfs = np.array([np.searchsorted(d, grid, "right") / len(d) for d in draws])
    pdfs = gaussian_filter1d(np.gradient(cdfs, grid, axis=1), 2)
    deciles = np.quantile(draws, DECILES, axis=1, method="inverted_cdf").T
    return Truth(grid, cdfs, pdfs, draws.mean(1), deciles)


def weighted_cdf(values, weights, grid):
    return np.bincount(np.searchsorted(grid, values), weights, len(grid) + 1).cumsum()[:-1]


def oracle_cdfs(name, n, seed, copies=200):
    """AIPW given the true propensity and the true outcome law: the efficiency bound."""
    scenario, grid = scenario_named(name), truth_of(name).grid
    x, t, y = scenario.draw(n, seed)
    rng, cdfs = np.random.default_rng(5), []
    for level in scenario.levels:
        w = (t == level) / scenario.propensities(x)[:, level]
        w /= w.mean()
        draws = scenario.outcome(np.repeat(x, copies, 0), np.full(n * copies, level), rng)
        model = weighted_cdf(draws, np.repeat(1 - w, copies) / len(draws), grid)
        cdfs.append(np.sort(np.clip(model + weighted_cdf(y, w / n, grid), 0, 1)))
    return np.array(cdfs)


def least_squares_cdfs(name, n, seed, grid):
    """The correctly specified model of the linear Gaussian scenarios."""
    scenario = scenario_named(name)
    x, t, y = scenario.draw(n, seed)
    design = np.c_[np.ones(n), x, t]
    coefficients, (squares,), *_ = np.linalg.lstsq(design, y)
    of_x, of_t = np.split(coefficients, [1 + x.shape[1]])
    base = design[:, : len(of_x)] @ of_x
    spread = np.sqrt(base.var() + squares / (n - len(coefficients)))
    return norm.cdf(grid, (base.mean() + np.array(scenario.levels) @ of_t)[:, None], spread)


def weighted_kdes(name, n, seed):
    """Scott's rule, weighted by the true inverse propensity."""
    scenario, grid = scenario_named(name), truth_of(name).grid
    x, t, y = scenario.draw(n, seed)
    chances = scenario.propensities(x)
    return np.array(
        [gaussian_kde(y[t == k], weights=1 / chances[t == k, k])(grid) for k in scenario.levels]
    )
