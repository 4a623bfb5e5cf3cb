"""The estimator against closed forms, naive loops and its own coverage."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, owens_t

import dodensity as dd
from dodensity.estimands import cdf
from tests import oracles
from tests.conftest import (
    FixedNormal,
    assert_binomial,
    assert_near,
    confounded,
    effect,
    figures,
    fit,
)


def test_recovers_a_normal_law():
    table = confounded(4000)
    law, truth = fit(table).do(1), stats.norm(1, 1.5)
    errors = oracles.LawErrors(
        oracles.arm_weights(table), oracles.around(1 + oracles.signal(table))
    )
    y, p = np.linspace(-2, 4, 13), np.array([0.1, 0.5, 0.9])
    assert_near(law.cdf(y), truth.cdf(y), errors.cdf(y))
    assert_near(law.sf(y), truth.sf(y), errors.cdf(y))
    assert_near(law.pdf(y), truth.pdf(y), errors.pdf(y), factor=oracles.DENSITY_FACTOR)
    assert_near(law.quantile(p), truth.ppf(p), errors.quantile(p, truth))
    assert_near(law.mean(), 1, errors.mean())
    assert_near(law.std(), 1.5, errors.std())


@pytest.mark.parametrize("method", ["aipw", "ipw", "plugin"])
def test_equals_a_naive_loop(table, method):
    table["y"] = table.y.round().clip(-1, 2)
    table["e"], table["s"] = expit(0.5 * table.a), np.linspace(1, 3, len(table))
    law = fit(table, model=FixedNormal(), propensity="e", weights="s", method=method).do(1)
    for y in (-1, 0, 1):
        model = stats.norm.cdf(y, table.a, 1.5) * (method != "ipw")
        weights = table.s * table.t / table.e
        residuals = ((table.y <= y) - model) * (method != "plugin")
        plugin = np.average(model, weights=table.s)
        correction = np.average(residuals, weights=weights)
        assert law.cdf(y).value == pytest.approx(plugin + correction, abs=1e-12)
        if method != "plugin":
            influence = table.s * (model - plugin) / table.s.sum()
            influence += weights * (residuals - correction) / weights.sum()
            # 2,000 bootstrap draws give a standard error to within 1.6%.
            assert law.cdf(y).std_error == pytest.approx(np.linalg.norm(influence), rel=0.06)


def test_a_trial_gives_the_difference_in_means_even_when_sorted():
    table = confounded(3000).sort_values("y")
    found = effect(fit(table, confounders=[]))
    arms = table.groupby("t").y
    assert_near(found, arms.mean().diff()[1], np.linalg.norm(arms.sem()), errors=0.05, factor=1.1)


def oracle_half_widths(table, p):
    """At 95%, of a band for the CDF, an interval for the effect and a band for quantile effects."""
    errors = oracles.LawErrors(oracles.arm_weights(table), oracles.around(oracles.signal(table)))
    error, z = oracles.mean_error(oracles.effect_weights(table)), stats.norm.ppf(p)
    # The mean of F(q | x) (1 - F(q | x)) is 2 T(z, sqrt((1 - r) / (1 + r))), for r = 1.25 / 2.25.
    gap_errors = error * np.sqrt(2 * owens_t(z, np.sqrt(1 / 3.5))) * 1.5 / stats.norm.pdf(z)
    return [
        stats.kstwobign.ppf(0.95) * 2 * errors.cdf([0])[0],  # Kolmogorov's, scaled at the median
        1.96 * error,
        stats.norm.ppf((1 + 0.95 ** (1 / len(p))) / 2) * gap_errors.mean(),  # Sidak's
    ]


def test_bands_cover_and_are_as_wide_as_an_oracles():
    runs, y, p = 60, np.linspace(-3, 5, 40), np.arange(1, 10) / 10
    covered, widths = np.zeros(3, int), np.zeros(3)
    for seed in range(runs):
        table = confounded(300, seed)
        study = fit(table, folds=3, n_jobs=1)
        gap = study.do(1).quantile(p) - study.do(0).quantile(p)
        checks = [
            (study.do(1).cdf(y).band(), stats.norm.cdf(y, 1, 1.5)),
            (effect(study).interval(), 1),
            (gap.band(), 1),
        ]
        covered += [np.all((low <= truth) & (truth <= high)) for (low, high), truth in checks]
        halves = [np.mean(high - low) / 2 for (low, high), _ in checks]
        widths += np.divide(halves, oracle_half_widths(table, p)) / runs
    for count in covered:
        assert_binomial(count, runs, 0.95)
    # 60 runs cannot show too much coverage. A quarter more width would turn 95% into 98.6%.
    assert (widths > 1 / 1.25).all() and (widths < 1.25).all(), widths


@pytest.mark.parametrize(
    "hidden", [lambda a, b: a * b, lambda a, b: 2.0 * (a > 0.5) * (b < 0)], ids=["product", "rule"]
)
def test_confounding_that_no_single_column_shows(hidden):
    table, rng = confounded(2000), np.random.default_rng(1)
    cause = hidden(table.a, table.b)
    table["t"] = 1 * (rng.random(2000) < expit(0.7 * cause))
    table["y"] = table.t + 2 * cause + rng.normal(size=2000)
    found = effect(fit(table))
    assert_near(found, 1, oracles.mean_error(oracles.effect_weights(table, expit(0.7 * cause))))
    assert found.std_error < 0.07


def test_weights_restore_the_population():
    table = confounded(8000)
    table["y"] += 2 * table.t * table.b
    table["w"] = 1 / expit(table.b).clip(0.15)
    sampled = table[np.random.default_rng(1).random(8000) < 1 / table.w]
    weights = oracles.effect_weights(sampled, among=sampled.w)
    error = oracles.mean_error(weights, 1 + 2 * sampled.b, among=sampled.w)
    assert_near(effect(fit(sampled, weights="w")), 1, error)
    assert effect(fit(sampled)).value > 1.3


def test_copies_of_a_row_in_one_cluster_add_no_certainty():
    table = confounded(400).assign(id=range(400))
    copied = effect(fit(pd.concat([table] * 5), cluster="id"))
    assert copied.std_error == pytest.approx(effect(fit(table)).std_error, rel=0.2)


def test_treatment_given_to_whole_clusters():
    rng = np.random.default_rng(0)
    schools = confounded(40).assign(school=range(40))
    pupils = schools.loc[schools.index.repeat(30)].assign(y=lambda d: d.y + rng.normal(size=1200))
    found = effect(fit(pupils, cluster="school"))
    error = oracles.mean_error(oracles.effect_weights(schools), noise=np.sqrt(1 + 1 / 30))
    assert_near(found, 1, error, factor=None)
    assert 0.25 < found.std_error < 0.8  # 40 schools of unit noise give at least 0.32


def test_missing_outcomes_stay_in_the_population():
    table = confounded(4000)
    chance_lost = expit(table.a + table.b - 1.2).clip(0, 0.7)
    lost = np.random.default_rng(1).random(4000) < chance_lost
    table.loc[lost, "y"] = np.nan
    table["t"] = table.t.mask(table.index < 7)
    with pytest.warns(dd.DataWarning) as warned:
        study = fit(table)
    n_lost = lost[7:].sum()
    assert [str(w.message).split(" of ")[0] for w in warned] == [f"{n_lost:,}", "7"]
    weights = oracles.arm_weights(table, among=~lost / (1 - chance_lost))
    assert_near(study.do(1).mean(), 1, oracles.mean_error(weights, oracles.signal(table)))
    last = study.compare(1, 0).summary().iloc[-1]
    assert (last.missing_outcomes, last.missing_treatments) == (n_lost, 7)


def test_known_propensities_in_every_form(table):
    e = expit(0.8 * table.a)
    expected = figures(fit(table.assign(e=e), propensity="e"))
    for form in (e, e.to_numpy(), {0: 1 - e, 1: e}, np.c_[1 - e, e]):
        np.testing.assert_allclose(figures(fit(table, propensity=form)), expected)


def test_populations():
    table = confounded(4000)
    table["y"] += table.t * table.a
    study = fit(table)
    weights = oracles.effect_weights(table, among=expit(0.8 * table.a))
    error = oracles.mean_error(weights, 1 + table.a, among=table.t)
    assert_near(effect(study, among={"t": 1}), 1 + table.a[table.t == 1].mean(), error)
    weights = oracles.effect_weights(table, among=table.a > 0)
    error = oracles.mean_error(weights, 1 + table.a, among=table.a > 0)
    assert_near(effect(study, among={"a": pd.Interval(0, np.inf)}), 1 + np.sqrt(2 / np.pi), error)
    with pytest.raises(dd.InputError, match="cannot use 'y'"):
        study.do(1, among={"y": 0})


def test_a_single_split_scores_the_other_rows(table):
    study = fit(table, folds=0.8)
    assert study._engine.samples()[0].scored.sum() == 120
    error = oracles.mean_error(oracles.effect_weights(table)) * np.sqrt(600 / 120)
    assert_near(effect(study), 1, error)


def test_chunks_change_nothing(study, monkeypatch):
    expected = figures(study)
    monkeypatch.setattr(cdf, "_CHUNK_VALUES", 10_000)  # a few dozen rows
    np.testing.assert_allclose(figures(fit(confounded())), expected, rtol=1e-5)
