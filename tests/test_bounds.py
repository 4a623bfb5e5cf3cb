"""Both kinds of bound, against linear programmes."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog
from scipy.special import expit
from sklearn.base import BaseEstimator

import dodensity as dd
from dodensity.estimands import sensitivity
from dodensity.nuisances.outcome import grid_cdf
from dodensity.nuisances.propensity import PROPENSITY
from tests import oracles
from tests.conftest import assert_near, confounded, dosed, effect, fit

VALUES = np.array([0.0, 1, 2, 5])


class Saturated(BaseEstimator):
    """The table's own frequencies, whatever the fold, which makes every score exact."""

    def __init__(self, laws):
        self.laws = laws

    def fit(self, X, y, **options):
        return self

    def cdf(self, X, y):
        return self.laws[X[:, 2].astype(int), X[:, 1].astype(int)] @ (VALUES[:, None] <= y)


def discrete_study(seed):
    """A study, its counts by (x, t, y), and the law of y given x and t."""
    counts = np.random.default_rng(seed).integers(5, 40, (2, 2, 4))
    cells = np.repeat(np.array(list(np.ndindex(counts.shape))), counts.ravel(), 0)
    table = pd.DataFrame({"a": cells[:, 0], "t": cells[:, 1], "y": VALUES[cells[:, 2]]})
    laws, chances = counts / counts.sum(2, keepdims=True), counts[:, 1].sum(1) / counts.sum((1, 2))
    study = fit(table, confounders=["a"], model=Saturated(laws), propensity=chances[table.a])
    return study, counts, laws


def extremes(objective, **constraints):
    return np.array([sign * linprog(sign * objective, **constraints).fun for sign in (1, -1)])


@settings(max_examples=10)
@given(st.integers(0, 1000), st.floats(1, 5), st.booleans())
def test_sensitivity_equals_a_linear_programme(seed, L, treated_only):
    study, counts, laws = discrete_study(seed)
    sizes = counts.sum(2) * [not treated_only, 1]
    means = np.zeros((2, 2))  # arm x (lowest, highest)
    for x, t in np.ndindex(2, 2):
        box = np.c_[laws[x, t] / L, laws[x, t] * L]
        unseen = extremes(VALUES, A_eq=np.ones((1, 4)), b_eq=[1], bounds=box)
        means[t] += (sizes[x, t] * laws[x, t] @ VALUES + sizes[x, 1 - t] * unseen) / sizes.sum()
    bounds = study.compare(1, 0, {"t": 1} if treated_only else None).sensitivity(L).mean()
    np.testing.assert_allclose(
        [bounds.lower.value, bounds.upper.value], means[1] - means[0, ::-1], atol=1e-7
    )


@settings(max_examples=10)
@given(st.integers(0, 1000), st.booleans())
def test_harmed_equals_a_linear_programme(seed, lower_is_better):
    study, counts, laws = discrete_study(seed)
    worse = np.greater.outer(VALUES, VALUES) if lower_is_better else np.less.outer(VALUES, VALUES)
    margins = np.vstack([np.kron(np.eye(4), np.ones(4)), np.kron(np.ones(4), np.eye(4))])
    by_x = [extremes(1.0 * worse.ravel(), A_eq=margins, b_eq=np.r_[law[1], law[0]]) for law in laws]
    bounds = study.compare(1, 0).harmed(lower_is_better)
    expected = np.average(by_x, 0, counts.sum((1, 2)))
    np.testing.assert_allclose([bounds.lower.value, bounds.upper.value], expected, atol=1e-7)


def test_no_hidden_confounding_is_do_and_the_bounds_reach_0_at_the_breakdown(study):
    versus = study.compare(1, 0)
    for L in (1, 1 + 1e-9):
        bounds = versus.sensitivity(L).mean()
        np.testing.assert_allclose(bounds.interval(), effect(study).interval(), atol=1e-5)
    breaks = versus.breakdown()
    assert (
        1
        < breaks.interval
        < breaks.estimate
        == pytest.approx(study.compare(0, 1).breakdown().estimate)
    )
    assert versus.sensitivity(breaks.estimate).mean().lower.value == pytest.approx(0, abs=0.005)
    assert versus.sensitivity(breaks.interval).mean().interval()[0] == pytest.approx(0, abs=0.005)
    quantiles = versus.sensitivity(2).quantile([0.2, 0.8]).to_frame()
    assert (quantiles.conf_low < quantiles.lower).all() and (quantiles.upper > 1).all()


@pytest.mark.parametrize("most_kept", [0, np.inf])
@pytest.mark.parametrize("factor", [3, 1 / 3])
def test_a_bound_equals_its_score_row_by_row(study, table, monkeypatch, factor, most_kept):
    monkeypatch.setattr(sensitivity, "_MAX_KEPT_VALUES", most_kept)
    monkeypatch.setattr(sensitivity, "CHUNK_ROWS", 400)
    law = study.compare(1, 0).sensitivity(3).law(0, factor)
    sample, (plain,) = study._engine.samples()[0], study._cdfs([1], None)
    weights = plain.at.plan(sample, plain.population)(sample)
    design = weights.assigned.design(sample.rows, np.arange(len(table)))
    cdfs, expected = grid_cdf(sample, sample.folds, design, law._grid), 0
    shares, propensities = weights.weights / weights.weights.sum(), sample[PROPENSITY][:, 1]
    for row, cdf, share, e in zip(table.itertuples(), cdfs, shares, propensities, strict=True):
        extreme = (np.minimum if factor > 1 else np.maximum)(factor * cdf, 1 - (1 - cdf) / factor)
        slope = np.where(cdf < 1 / (1 + factor), factor, 1 / factor)
        expected += (cdf if row.t else extreme) / len(table)
        expected += share * (e + (1 - e) * slope) * ((row.y <= law._grid.lasts) - cdf)
    np.testing.assert_allclose(law._estimate.value, expected, atol=1e-5)


@pytest.mark.parametrize("kind", ["arms", "dose", "doses"])
def test_covariates_tighten_the_share_harmed(kind):
    """Both laws are the same, yet half lose."""
    table, treatment, pair = confounded(2000) if kind == "arms" else dosed(2000), "t", (1, 0)
    table["y"] = (2 * table.t - 1) * table.b + 0.2 * np.random.default_rng(5).normal(size=2000)
    if kind == "doses":
        table["u"], treatment, pair = np.cos(np.arange(2000)), ["t", "u"], ((1, 0), (0, 0))
    bounds = fit(table, treatment=treatment).compare(*pair).harmed()
    assert 0.35 < bounds.interval()[0] < 0.5 < bounds.interval()[1] < 0.65


def test_strengths_equal_the_odds_that_a_confounder_adds():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.normal(size=6000), "b": rng.choice(["u", "v"], 6000)})
    table["t"] = rng.random(6000) < expit(0.5 * table.a + 1.2 * (table.b == "v"))
    table["c"], table["y"] = rng.normal(size=(2, 6000))
    strengths = fit(table, confounders=["c", "b", "a"]).compare(True, False).confounder_strengths()
    np.testing.assert_allclose(np.log(strengths[["a", "b", "c"]]), [0.98, 0.6, 0], atol=0.15)


def test_refusals(study):
    with pytest.raises(dd.InputError, match="not defined for the dose 't'"):
        fit(dosed(400)).compare(1, 0).sensitivity(2)
    with pytest.raises(dd.InputError, match="1 or more"):
        study.compare(1, 0).sensitivity(0.5)
    with pytest.raises(dd.InputError, match="outcome model"):
        fit(confounded(), method="ipw").compare(1, 0).harmed()
    shared = pickle.loads(pickle.dumps(study.compare(1, 0)))
    # Between shifted laws it is the effect on the mean. A distance's own error is only a bound.
    error = oracles.mean_error(oracles.effect_weights(confounded()))
    assert_near(shared.distance("wasserstein"), 1, error, factor=None)
    with pytest.raises(dd.InputError, match="compare again"):
        shared.harmed()
