"""Conditional laws, conditional effects and the metrics."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

import dodensity as dd
from tests.conftest import FixedNormal, assert_binomial, confounded, dosed, fit, outcome_of_kind


def test_equals_the_closed_form(study):
    rows = confounded(2000, seed=1).assign(extra="ignored")
    laws, truth = study.conditional(rows, rows.t), stats.norm(rows.t + rows.a + rows.b / 2)
    assert np.abs(laws.mean() - truth.mean()).mean() < 0.1
    assert np.abs(laws.quantile(0.8) - truth.ppf(0.8)).mean() < 0.15
    assert np.abs(laws.cdf(rows.y) - truth.cdf(rows.y)).mean() < 0.03
    assert truth.logpdf(rows.y).mean() - laws.logpdf(rows.y).mean() < 0.03
    for shape in ("density", "ellipsoid"):
        assert laws.region(0.9, shape).contains(rows.y).mean() == pytest.approx(0.9, abs=0.035)
    np.testing.assert_allclose(
        study.cqte(rows[:3], 1, 0, [0.2, 0.5, 0.8]), np.ones((3, 3)), atol=0.3
    )
    treated = rows.t.to_numpy() == 1
    np.testing.assert_allclose(laws.mean()[treated], study.conditional(rows, 1).mean()[treated])


@pytest.mark.parametrize(
    "kind", ["long-tailed", "earnings", "censored", "count", "ordinal", "binary"]
)
def test_pooled_laws_are_coherent(kind):
    table = confounded()
    table["y"] = outcome_of_kind(kind, table.a + table.t, np.random.default_rng(0))
    laws, p = fit(table).conditional(table[:4], 1), np.linspace(0.0005, 0.9995, 1000)
    quantiles, draws = laws.quantile(p), laws.sample(20_000)
    assert (laws.cdf(quantiles) >= p - 1e-7).all() and (laws.cdf(quantiles - 1e-4) <= p).all()
    np.testing.assert_allclose(laws.mean(), quantiles.mean(1), rtol=0.05, atol=0.01)
    np.testing.assert_allclose(laws.mean(), draws.mean(1), rtol=0.1, atol=0.02)
    if kind != "long-tailed":
        mass = table.y.mode()[0]
        np.testing.assert_allclose(np.exp(laws.logpdf(mass)), (draws == mass).mean(1), atol=0.015)


def test_a_model_with_only_a_cdf_is_enough_and_its_effects_are_corrected():
    table = confounded(3000)
    table["y"] += table.t * table.b
    study = fit(table, model=FixedNormal())
    laws, truth = study.conditional(table[:5], 1), stats.norm(table.a[:5], 1.5)
    np.testing.assert_allclose(laws.logpdf(0.5), truth.logpdf(0.5), atol=1e-5)
    np.testing.assert_allclose(laws.quantile(0.3), truth.ppf(0.3), atol=1e-6)
    np.testing.assert_allclose(laws.mean(), truth.mean(), atol=0.01)
    assert dd.metrics.cate_rmse(study.cate(table, 1, 0), 1 + table.b) < 0.2
    assert not fit(table, model=FixedNormal(), method="plugin").cate(table, 1, 0).any()
    # Its laws are too wide in one arm, and centred wrongly, so its regions are resized.
    held = confounded(3000, seed=1).assign(y=lambda d: d.y + d.t * d.b)
    wrong = fit(table, model=FixedNormal(-1.0)).conditional(held, held.t)
    # Regions that hold too few are raised only to 88.5%, since pooling the folds adds a little.
    # They are sized on 2,000 rows and tried on 3,000, which is as noisy as 1,200 trials.
    assert_binomial(round(1200 * wrong.region(0.9).contains(held.y).mean()), 1200, 0.885)


def test_doses_and_several_treatments():
    table = dosed().assign(g=lambda d: np.where(d.index % 2, "on", "off"))
    table["y"] += (table.g == "on") * table.b
    study, rows = fit(table, treatment=["t", "g"]), table[:300]
    effects = study.cate(rows, {"t": 1.0, "g": "on"}, (0, "off"))
    assert dd.metrics.cate_rmse(effects, 2 * np.sin(1) + rows.b) < 0.25
    own = study.conditional(rows, rows[["g", "t"]]).mean()
    assert own[7] == pytest.approx(study.conditional(rows[7:8], (rows.t[7], "on")).mean()[0])
    with pytest.raises(dd.InputError, match="outside the data"):
        study.conditional(rows, (50, "on"))
    with pytest.warns(dd.OverlapWarning, match="1 of 2 rows"):
        study.conditional(rows[:2], [(0, "on"), (50, "on")])


def test_bad_rows_and_treatments(study, table):
    for rows, t, message in [
        (table[["a"]], 1, "no column 'b'"),
        (table, [0, 1], "each of the 600 rows"),
        (table, table.t + 1, "2"),
        (table[:0], 1, "no rows"),
    ]:
        with pytest.raises(dd.InputError, match=message):
            study.conditional(rows, t)
    with pytest.raises(dd.InputError, match="every row"):
        study.conditional(table[:2], 1).quantile([0.1, 0.9])
    assert study.cate({"a": 0, "b": 1}, 1, 0) == study.cate(pd.Series({"b": 1, "a": 0}), 1, 0)
    with pytest.warns(dd.DataWarning, match="lack 'a'"):
        study.cate(pd.DataFrame({"a": [np.nan], "b": [0]}), 1, 0)


@given(arrays(float, (2, 4, 2), elements=st.floats(-10, 10)))
def test_wasserstein_equals_the_best_of_all_matchings(points):
    for a, b in (points, points[..., :1]):
        best = min(np.linalg.norm(a - b[list(p)], axis=1).mean() for p in permutations(range(4)))
        assert dd.metrics.wasserstein(a, b) == pytest.approx(best, abs=1e-9)


def test_effect_metrics():
    assert dd.metrics.cate_bias([[1, 2], [3, 6]], 1) == 2
    with pytest.raises(dd.InputError, match="shapes"):
        dd.metrics.cate_rmse([1, 2], [[1, 2], [3, 4]])


def test_a_study_without_confounders_gives_every_row_its_mean_effect():
    table = confounded()
    study = fit(table, confounders=[])
    effect = study.do(1).mean() - study.do(0).mean()
    np.testing.assert_allclose(study.cate(table, 1, 0), np.full(len(table), effect.value))
