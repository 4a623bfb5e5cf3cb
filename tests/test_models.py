"""The default model on its own, and the learners under it."""

import pickle

import numpy as np
import pytest
from scipy import stats
from sklearn.model_selection import GridSearchCV

import dodensity as dd
from dodensity.models.learners import GAUSSIAN
from dodensity.models.learners.ridge import Problem, fit_ridge
from tests.conftest import KINDS, outcome_of_kind


@pytest.mark.parametrize("kind", KINDS)
def test_contract(kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(800, 3))
    y = outcome_of_kind(kind, X[:, 0], rng)
    model, rows = dd.models.MCD().fit(X[:600], y[:600]), X[:4]
    p = np.linspace(0.001, 0.999, 999)[None]
    quantiles = model.quantile(rows, p)
    assert (np.diff(quantiles) >= 0).all()
    assert (model.cdf(rows, quantiles) >= p - 1e-9).all()
    assert (model.cdf(rows, quantiles - 1e-4) <= p + 1e-9).all()
    np.testing.assert_allclose(model.cdf(rows, [[-1e15, 1e15]]), [[0, 1]] * 4, atol=1e-9)
    draws = model.sample(rows, 4000)
    below = (draws <= quantiles[:, [499]]).mean(1)
    np.testing.assert_allclose(below, model.cdf(rows, quantiles[:, 499]), atol=0.03)
    assert y.min() < 0 or draws.min() >= 0
    if kind in ("normal", "long-tailed", "bounded"):
        area = np.trapezoid(np.exp(model.logpdf(rows, quantiles)), quantiles)
        np.testing.assert_allclose(area, 1, atol=0.02)
    if kind in ("count", "ordinal", "binary"):
        np.testing.assert_allclose(np.exp(model.logpdf(rows, [range(200)])).sum(1), 1, atol=1e-3)
    assert np.isfinite(model.score(X[600:], y[600:]))
    assert pickle.loads(pickle.dumps(model)).score(X, y) == model.score(X, y)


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
    two_modes = 0.95 * rng.choice([-1, 1], 3000) + 0.31 * rng.normal(size=3000)
    model = dd.models.MCD().fit(split[:, None], np.where(split, two_modes, rng.normal(size=3000)))
    one, two = np.exp(model.logpdf([[False], [True]], [[-0.95, 0, 0.95]]))
    assert one[1] > max(one[0], one[2]) and two[1] < min(two[0], two[2]) / 3


def test_grid_search():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 2))
    search = GridSearchCV(dd.models.MCD(), {"learning_rate": [0.1, 0.3]}, cv=2)
    assert search.fit(X, X[:, 0] + rng.normal(size=300)).best_score_ > -1.6


def test_leave_one_out_equals_refitting():
    rng = np.random.default_rng(0)
    features, y = np.vstack([np.ones(40), rng.normal(size=(3, 40))]), rng.normal(size=40)
    problem = Problem(y, np.ones(40), GAUSSIAN)
    _, held_out = fit_ridge(problem, features, np.zeros(4, int), np.zeros(4))
    for i in range(40):
        others = np.arange(40) != i
        refit = np.linalg.lstsq(features.T[others], y[others])[0]
        assert held_out[i] == pytest.approx(refit @ features[:, i], abs=2e-3)
