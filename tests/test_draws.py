"""The short cuts of the bootstrap, against the plain sums that they stand for."""

import pickle

import numpy as np
import pytest
from scipy.linalg import hadamard

from dodensity.inference.intervals import percentile_band
from dodensity.inference.linearized import Linearized
from dodensity.inference.multipliers import N_DRAWS, Multipliers, Source
from tests.conftest import fit


@pytest.mark.parametrize("n_groups", [30, 403])
def test_draws_equal_a_loop_over_the_groups(n_groups):
    multipliers = Multipliers((0,), n_groups)
    influence = np.random.default_rng(0).normal(size=(n_groups, 3))
    signs, expected = hadamard(multipliers.n_parts), np.zeros((N_DRAWS, 3))
    for part, groups in enumerate(np.array_split(range(n_groups), multipliers.n_parts)):
        for group in groups:
            weights = np.outer(signs[:, part], multipliers.normals[group])
            expected += np.outer(weights, influence[group])
    np.testing.assert_allclose(multipliers.draw(influence, None), expected, atol=1e-4)


def test_changes_of_sign_are_as_good_as_fresh_draws():
    influence = np.random.default_rng(0).normal(size=(1000, 400))
    variances = (Multipliers((0,), 1000).draw(influence, None) ** 2).mean(0)
    z = (variances / (influence**2).sum(0) - 1) / np.sqrt(2 / N_DRAWS)
    # Each is a standard normal if the draws are independent. With a quarter, twice as wide.
    assert abs(z.mean()) < 0.2 and abs(z.std() - 1) < 4 / np.sqrt(2 * len(z))


def test_the_covariance_is_that_of_the_draws():
    rng = np.random.default_rng(0)
    influence = {None: rng.normal(size=(20, 3)), 30: rng.normal(size=(20, 3))}
    influence[30] += influence[None]
    allowances = {(Source((0,)), kind): 5 * rng.normal(size=3) for kind in range(3)}
    estimates = [
        Linearized(np.zeros(3), influence, Multipliers((seed,), 20), allowances)
        for seed in range(50)
    ]
    errors = np.vstack([estimate.errors(np.diff) for estimate in estimates])
    exact = estimates[0].covariance(np.diff)
    noise = exact.max() * np.sqrt(2 / len(errors))
    np.testing.assert_allclose(errors.T @ errors / len(errors), exact, atol=4 * noise)


@pytest.mark.parametrize("change", [np.positive, np.round, lambda y: np.maximum(y, 0)])
def test_many_points_get_the_errors_that_each_would_alone(table, change):
    law = fit(table.assign(y=change(table.y))).do(1)
    y = np.r_[np.linspace(-9, 11, 41), law.support]
    each = np.hstack([law._draws.errors_at(y[[k]]) for k in range(len(y))])
    np.testing.assert_allclose(law._draws.errors_at(y), each, atol=1e-6)


def test_a_density_has_the_errors_of_its_smoothed_masses(study):
    law, y = study.do(1), np.linspace(-3, 5, 9)
    density = law._density
    widths = np.pad(density.widths, 1, "edge")

    def heights(cdfs):
        masses = np.diff(cdfs, prepend=0) @ density.membership
        return density.at(masses @ density._error_smoother.T / widths, y)

    np.testing.assert_allclose(density.errors_at(y), law._estimate.total.errors(heights), atol=1e-6)


def test_the_rank_band_is_the_narrowest_that_holds_enough_draws():
    draws = np.random.default_rng(0).normal(size=(400, 5)).cumsum(1)
    ordered = np.sort(draws, axis=0)
    held = [((ordered[k] <= draws) & (draws <= ordered[-1 - k])).all(1).sum() for k in range(50)]
    k = np.flatnonzero(np.array(held) >= 360)[-1]
    np.testing.assert_array_equal(percentile_band(np.zeros(5), draws, 0.9), ordered[[k, -1 - k]])


def test_kept_draws_change_no_answer_and_are_not_pickled(table):
    first, second = fit(table).do(1), fit(table).do(1)
    size, y = len(pickle.dumps(first)), np.linspace(-2, 3, 30)
    first.quantile(0.3).interval()
    assert len(pickle.dumps(first)) < 1.01 * size
    assert first.cdf(0).interval() == second.cdf(0).interval()
    np.testing.assert_array_equal(first.cdf(y).band(), second.cdf(y).band())
