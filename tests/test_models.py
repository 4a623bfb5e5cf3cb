"""The default model on its own, and the learners under it."""

import lightgbm
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit

import dodensity as dd
from dodensity.learners import GAUSSIAN
from dodensity.learners.ensemble import Ensemble
from dodensity.learners.newton import Problem
from dodensity.learners.ridge import fit_ridge


def test_comes_close_to_the_true_likelihood():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 5))
    truth = stats.norm(np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2], np.exp(0.4 * X[:, 3]))
    y = truth.rvs(random_state=rng)
    model = dd.models.MCD().fit(X[:2000], y[:2000])
    assert truth.logpdf(y)[2000:].mean() - model.score(X[2000:], y[2000:]) < 0.05


def test_the_contrast_learns_a_change_of_shape_alone():
    rng = np.random.default_rng(0)
    split = rng.random(3000) < 0.5
    skewed = (rng.gamma(2, size=3000) - 2) * np.where(split, 1, -1)
    model = dd.models.MCD().fit(split[:, None], skewed)
    median = stats.gamma(2).median() - 2
    np.testing.assert_allclose(model.quantile([[True], [False]], 0.5), [median, -median], atol=0.1)


def test_finds_two_modes_whose_weights_change():
    rng = np.random.default_rng(0)
    X = np.c_[rng.integers(2, size=4000), rng.normal(size=(4000, 4))]
    base, chance = X[:, 1] + np.sin(2 * X[:, 2]), expit(2 * X[:, 3])
    y = (
        base
        + 2 * X[:, 0] * np.where(rng.random(4000) < chance, 1, -1)
        + 0.5 * rng.normal(size=4000)
    )
    up, down = (stats.norm(base + side * X[:, 0], 0.5).pdf(y) for side in (2, -2))
    model = dd.models.MCD().fit(X[:2000], y[:2000], treatment_columns=[0])
    truth = np.log(chance * up + (1 - chance) * down)[2000:].mean()
    assert truth - model.score(X[2000:], y[2000:]) < 0.06


def test_leave_one_out_equals_refitting():
    rng = np.random.default_rng(0)
    features, y = np.vstack([np.ones(40), rng.normal(size=(3, 40))]), rng.normal(size=40)
    problem = Problem(y, np.ones(40), GAUSSIAN)
    _, held_out = fit_ridge(problem, features, np.zeros(4, int), np.zeros(4))
    for i in range(40):
        others = np.arange(40) != i
        refit = np.linalg.lstsq(features.T[others], y[others])[0]
        assert held_out[i] == pytest.approx(refit @ features[:, i], abs=2e-3)


@given(st.integers(0, 99), st.integers(2, 32), st.sampled_from([0, 1e9]))
def test_bit_masks_predict_as_lightgbm_does(seed, n_leaves, least_gain):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(400, 4)).round(1).astype(np.float32)
    y = np.digitize(X[:, 0] * X[:, 1] + rng.normal(size=400), [-0.5, 0.5])
    settings = {"num_leaves": n_leaves, "min_data_in_leaf": 2, "min_gain_to_split": least_gain}
    booster = lightgbm.train(settings | {"verbosity": -1}, lightgbm.Dataset(X[:300], y[:300]), 5)
    np.testing.assert_allclose(
        Ensemble.of([booster, booster]).predict(X), booster.predict(X), atol=1e-12
    )
