"""Long tails, wild values, knots and selection, each against a direct calculation."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import dodensity as dd
from dodensity.learners import GAUSSIAN, Design, Selection, TrainingSet, fit_smooth
from dodensity.learners.admission import admit
from dodensity.learners.basis import Bend, Jump
from dodensity.learners.families import LOGISTIC
from dodensity.learners.knots import find_knots
from dodensity.learners.limits import Limits
from dodensity.learners.newton import Optimum, Problem
from tests.conftest import confounded, fit

SEEDS = st.integers(0, 999)


def design_of(X, y):
    return Design.of(TrainingSet(X, np.ones(len(X)), np.arange(len(X))), y)


def mean_effect(study, t=1, reference=0):
    return study.do(t).mean() - study.do(reference).mean()


@pytest.mark.parametrize("law", ["normal", "exponential", "lognormal", "poisson"])
def test_a_true_tail_is_kept_and_a_wild_value_counts_as_the_median(law):
    changed = []
    for seed in range(50):
        x = 1.0 * getattr(np.random.default_rng(seed), law)(size=(1, 500))
        x[0, 0] = 1e5
        kept = Limits.of(np.sort(x)).apply(x.copy())
        assert kept[0, 0] == pytest.approx(np.median(x))
        changed.append((kept != x)[0, 1:].any())
    assert np.mean(changed) <= 0.04  # the limits are set to be passed in one table of a hundred


def test_a_far_group_is_not_taken_for_wild_values():
    x = np.random.default_rng(0).normal(size=(1, 5000))
    x[0, :20] = 1e4
    kept = Limits.of(np.sort(x)).apply(x.copy())
    assert kept[0, :20].min() > kept[0, 20:].max()


@given(SEEDS, st.floats(0.01, 100), st.floats(-100, 100))
def test_limits_follow_a_change_of_units(seed, scale, shift):
    x = np.random.default_rng(seed).standard_cauchy((2, 200))
    x[0, 0] = 1e9
    moved = scale * x + shift
    expected = scale * Limits.of(np.sort(x)).apply(x) + shift
    np.testing.assert_allclose(Limits.of(np.sort(moved)).apply(moved), expected, atol=1e-6)


@given(SEEDS)
def test_newton_finds_the_logistic_regression(seed):
    rng = np.random.default_rng(seed)
    X = np.c_[np.ones(500), rng.normal(size=(500, 3))]
    y = 1.0 * (rng.random(500) < expit(X @ rng.normal(0, 0.7, 4)))
    problem, features = Problem(y, np.ones(500), LOGISTIC), X.T.astype(np.float32)
    found = Optimum.of(problem, features, np.zeros(4))
    exact = LogisticRegression(alpha=0.01, fit_intercept=False, tol=1e-10).fit(X, y).coef_[0]
    assert np.all(np.abs(found.coefficients - exact) < np.sqrt(np.diag(found.covariance)))


@given(SEEDS)
def test_admitted_terms_gain_what_least_squares_gains(seed):
    rng = np.random.default_rng(seed)
    X = np.c_[np.ones(300), rng.normal(size=(300, 6)) + rng.normal(size=(300, 1))]
    y = X[:, [1, 3, 5]].sum(1) / 3 + rng.normal(size=300)
    problem, values = Problem(y, np.ones(300), GAUSSIAN), X.T.astype(np.float32)
    optimum = Optimum.of(problem, values[:2], np.zeros(2))
    admitted, gain = admit(optimum, values[2:].copy(), np.full(5, 8.0), 5)
    before, after = (
        np.linalg.lstsq(X[:, columns], y)[1][0]
        for columns in ([0, 1], [0, 1, *(2 + k for k in admitted)])
    )
    assert admitted and gain == pytest.approx((before - after) / optimum.dispersion, rel=1e-3)


@pytest.mark.parametrize(("n_far", "passes"), [(1, False), (4, True)])
def test_a_term_may_rest_on_a_few_rows_that_agree_but_not_on_one(n_far, passes):
    is_far = 1.0 * (np.arange(1000) < n_far)
    y = 5 * is_far + 0.2 * np.random.default_rng(0).normal(size=1000)
    optimum = Optimum.of(
        Problem(y, np.ones(1000), GAUSSIAN), np.ones((1, 1000), np.float32), np.zeros(1)
    )
    assert bool(admit(optimum, is_far[None].astype(np.float32), np.array([15.0]), 1)[0]) == passes


@given(SEEDS, st.sampled_from([Jump, Bend]))
def test_the_knot_found_is_the_best_by_a_naive_search(seed, kind):
    rng = np.random.default_rng(seed)
    x = 1.0 * rng.integers(40, size=2000)
    y = (x > 22) if kind is Jump else np.maximum(x - 37, 0)
    y = x / 40 + 2 * y + 0.1 * rng.normal(size=2000)
    design = design_of(x[:, None], y)
    start = Selection.start(design, y, GAUSSIAN)
    found = find_knots(design, [(), (0,)], start.optimum)
    z, curves = design.atoms[0], np.c_[np.ones(2000), design.atoms.T].astype(float)

    def left(column):
        return np.linalg.lstsq(np.c_[curves, column], y)[1][0]

    cuts = np.unique(z)[1:-1]
    best = min(left(z > cut if kind is Jump else np.maximum(z - cut, 0)) for cut in cuts)
    knot = next(knot for _, _, knot in found if isinstance(knot, kind))
    assert left(knot(z)) == pytest.approx(best, rel=1e-4)


def test_a_jump_in_a_product_is_found_and_its_stand_ins_are_dropped():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 4))
    truth = np.sign(X[:, 0] - 0.3) * np.sign(X[:, 1])
    y = truth[:2000] + 0.3 * rng.normal(size=2000)
    smooth = fit_smooth(design_of(X[:2000], y), y, GAUSSIAN)[0]
    predicted = smooth.predict(smooth.basis.atoms(X[2000:]))
    assert np.median(np.abs(predicted - truth[2000:])) < 0.05 and len(smooth.selected) <= 8


def test_a_long_tailed_confounder_is_used_in_full():
    gaps = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        z = rng.normal(size=500)
        t, x = 1 * (rng.random(500) < expit(0.8 * z)), np.exp(1.5 * z)
        y = t + x + rng.normal(size=500)
        table = pd.DataFrame({"x": x, "t": t, "y": y})
        found = mean_effect(dd.fit(table, outcome="y", treatment="t", confounders=["x"]))
        gaps.append(found.value - np.linalg.lstsq(np.c_[t, x, np.ones(500)], y)[0][0])
    assert np.sqrt(np.mean(np.square(gaps))) < 0.1  # the standard error of least squares


def test_the_mean_of_a_row_far_in_the_tail():
    rng = np.random.default_rng(0)
    x = np.exp(1.5 * rng.normal(size=(2000, 1)))
    model = dd.models.MCD().fit(x, x[:, 0] + rng.normal(size=2000))
    np.testing.assert_allclose(model.mean([[1.0], [60], [150]]), [1, 60, 150], atol=1.5)


@pytest.mark.parametrize("row", range(3))
def test_one_wild_confounder_value_leaves_the_interval_as_it_was(row):
    table = confounded().assign(y=lambda d: d.y + 2 * d.a**2)
    clean = mean_effect(fit(table))
    table.loc[row, "a"] = 4321.5
    assert mean_effect(fit(table)).std_error == pytest.approx(clean.std_error, rel=0.15)


@pytest.mark.parametrize("outcome", ["plain", "skewed", "binary"])
def test_conditional_effects_average_to_the_mean_effect(outcome):
    table = confounded()
    table["y"] = {"plain": table.y, "skewed": np.exp(table.y), "binary": 1 * (table.y > 2)}[outcome]
    table["w"] = np.exp(table.b / 2)
    study = fit(table, weights="w", repeats=2)
    found = np.average(study.cate(table, 1, 0), weights=table.w)
    assert found == pytest.approx(mean_effect(study).value, rel=1e-6)


def test_conditional_effects_of_a_dose_average_to_the_mean_effect():
    table = confounded().assign(t=lambda d: d.t + np.random.default_rng(1).normal(size=len(d)))
    study = fit(table)
    assert study.cate(table, 1, 0).mean() == pytest.approx(mean_effect(study).value, rel=1e-6)


def test_a_spread_is_learnt_from_rows_whose_arms_alternate():
    rng, t = np.random.default_rng(0), np.arange(24_000) % 2
    X = np.c_[t, rng.normal(size=len(t))]
    model = dd.models.MCD().fit(X, (1 + 2 * t) * rng.normal(size=len(t)), treatment_columns=[0])
    np.testing.assert_allclose(model.quantile([[0, 0], [1, 0]], 0.8413), [1, 3], rtol=0.08)


def test_a_column_enters_although_one_row_holds_most_of_its_spread():
    rng = np.random.default_rng(0)
    x = np.r_[100, rng.normal(size=499)]
    y = (x + rng.normal(size=500)) / 20
    optimum = Optimum.of(
        Problem(y, np.ones(500), GAUSSIAN), np.ones((1, 500), np.float32), np.zeros(1)
    )
    assert admit(optimum, x[None].astype(np.float32), np.array([15.0]), 1)[0] == [0]
