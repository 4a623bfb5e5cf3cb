"""One dose."""

import pickle
import re

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy import stats
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import dodensity as dd
from dodensity.interventions.dose import moved_indicators
from dodensity.interventions.kernel import Kernel
from dodensity.nuisances.dose import dose_ratio
from tests import oracles
from tests.conftest import (
    KINDS,
    assert_error_near,
    assert_near,
    dosed,
    effect,
    figures,
    fit,
    outcome_of_kind,
)


@pytest.fixture(scope="module")
def study():
    return fit(dosed())


def errors_at(dose):
    table = dosed()
    outcomes = oracles.around(2 * np.sin(dose) + oracles.signal(table))
    near = np.abs(table.t - dose) < np.sqrt(5) * table.t.std() * len(table) ** -0.2  # its radius
    return oracles.LawErrors(
        oracles.capped(oracles.dose_weights(table, dose), near.sum()), outcomes
    )


def test_recovers_the_law_along_the_dose(study):
    doses = np.linspace(-2.2, 2.2, 9)
    curve, means = study.curve(doses), 2 * np.sin(doses)
    assert_near(curve.mean(), means, [errors_at(t).mean() for t in doses])
    p = [0.25, 0.75]
    errors = [errors_at(t).quantile(p, stats.norm(2 * np.sin(t), 1.5)) for t in doses]
    # At the outer doses a quartile rests on a few rows, so its own error is too noisy to compare.
    assert_near(curve.quantile(p), stats.norm.ppf(p, means[:, None], 1.5), errors, factor=None)
    assert_error_near(study.do(0).quantile(p), errors_at(0).quantile(p, stats.norm(0, 1.5)))
    y = np.linspace(-1, 4, 6)
    assert_near(
        study.do(1).pdf(y),
        stats.norm.pdf(y, 2 * np.sin(1), 1.5),
        errors_at(1).pdf(y),
        factor=oracles.DENSITY_FACTOR,
    )


def test_a_curve_is_do_at_each_dose_with_a_wider_band(study):
    mean = study.curve([-1, 0, 1]).mean()
    assert mean.value[2] == study.do(1).mean().value
    assert (mean.band()[1] > mean.interval()[1]).all()
    frame = study.curve([0, 1]).quantile([0.1, 0.9]).to_frame()
    assert frame[["dose", "p"]].to_numpy().tolist() == [[0, 0.1], [0, 0.9], [1, 0.1], [1, 0.9]]


def test_the_weights_are_the_true_density_ratio(study):
    sample, table = study._engine.samples()[0], dosed()
    found = dose_ratio(sample, 0, 1.0)
    truth = stats.norm.pdf(1, 0.5 * table.a) / stats.norm.pdf(1, 0, np.sqrt(1.25))
    assert np.abs(np.log(found / truth)).mean() < 0.1


@pytest.mark.parametrize("options", [{"method": "ipw"}, {"propensity": LogisticRegression()}])
def test_other_ways_to_weight(options):
    table = dosed(4000)
    noise = 1.5 if "method" in options else 1  # without a model, the confounders are noise too
    weights = oracles.dose_weights(table, 1) - oracles.dose_weights(table, -1)
    error = oracles.mean_error(weights, noise=noise)
    assert_near(effect(fit(table, **options), 1, -1), 4 * np.sin(1), error)


def test_units_of_the_dose_do_not_matter(study):
    rescaled = fit(dosed().assign(t=lambda d: 1000 * d.t - 7000))
    np.testing.assert_allclose(figures(rescaled, -6000, -7000), figures(study), rtol=1e-3)


def test_results_depend_on_neither_threads_nor_pickling(study):
    other = pickle.loads(pickle.dumps(fit(dosed(), n_jobs=1)))
    bands = [s.curve([-1, 0, 1, 2]).quantile(0.5).band() for s in (study, other)]
    np.testing.assert_array_equal(*bands)


def test_a_wiggly_response_narrows_the_kernel(study):
    table = dosed().assign(y=lambda d: d.y - 2 * np.sin(d.t) + np.sin(4 * d.t))
    doses = np.linspace(-1.2, 1.2, 7)
    means = fit(table).curve(doses).mean()
    # The best bandwidth goes as curvature^(-2/5), and this curve has 8 times as much.
    weights = [oracles.dose_weights(table, t, narrowing=8**-0.4) for t in doses]
    errors = [oracles.mean_error(w, oracles.signal(table)) for w in weights]
    assert_near(means, np.sin(4 * doses), errors)
    assert (means.std_error > study.curve(doses).mean().std_error).all()


def test_a_skewed_heaped_dose_with_many_zeros():
    table, rng = dosed(3000), np.random.default_rng(2)
    noise = table.y - 2 * np.sin(table.t)
    ratio, chance = oracles.density_ratio(table.t, 0.5 * table.a), expit(1 + table.b)
    dose = np.ceil(np.exp(2.5 + 0.6 * table.t))
    dose = dose.mask(rng.random(3000) < 0.7, 5 * np.ceil(dose / 5))
    table["t"] = dose * (rng.random(3000) < chance)
    table["y"] = np.where(table.t > 0, np.log(table.t.clip(1)), 5) + noise
    study = fit(table)
    logs, given = np.log([5, 10, 12.5, 40]), (table.t > 0) * ratio / chance
    weights = [oracles.arm_weights(table, 0, chance)]
    weights += [oracles.kernel_weights(np.log(dose), at, given) for at in logs]
    errors = [oracles.mean_error(w, oracles.signal(table)) for w in weights]
    # Where the model's curve is straight, the kernel may be wider than the oracle's.
    assert_near(study.curve([0, 5, 10, 12.5, 40]).mean(), [5, *logs], errors, factor=2)
    with pytest.raises(dd.InputError, match="supported range is 0 and "):
        study.do(0.2)


def test_refusal_names_a_range_that_works(study):
    with pytest.raises(dd.InputError, match="'t' = 200 is outside the data") as refusal:
        study.do(200)
    ends = re.search(r"range is (\S+) to (\S+) for 't'", str(refusal.value)).groups()
    assert study.dose_range() == tuple(map(float, ends))
    with pytest.warns(dd.OverlapWarning):
        means = study.curve(study.dose_range()).mean()
    errors = [errors_at(t).mean() for t in study.dose_range()]
    assert_near(means, 2 * np.sin(study.dose_range()), errors)
    with pytest.raises(dd.InputError, match="supported range"):
        study.do(dosed().t.max())


def test_a_gap_in_the_doses_is_refused():
    table = dosed().assign(t=lambda d: d.t + 30 * (d.index % 2))
    with pytest.raises(dd.InputError, match=r"sample size.*only 0.0 rows.* to .* and .* to "):
        fit(table).do(15)


def test_a_dose_that_the_confounders_decide_is_refused():
    with pytest.raises(dd.InputError, match=r"too little overlap.*No dose that was tried"):
        fit(dosed().assign(t=lambda d: d.a + 0.02 * d.t)).do(0)


def test_weights_clusters_and_missing_outcomes_together():
    table, rng = dosed(5000).assign(id=range(5000)), np.random.default_rng(2)
    table["w"] = 1 / expit(table.b).clip(0.2)
    table["y"] = table.y.mask(rng.random(5000) < expit(table.a - 1.5))
    table = table[rng.random(5000) < 1 / table.w]
    with pytest.warns(dd.DataWarning):
        once, thrice = (fit(pd.concat([table] * k), weights="w", cluster="id") for k in (1, 3))
    weights = oracles.dose_weights(table, 1, table.w * table.y.notna() / expit(1.5 - table.a))
    error = oracles.mean_error(weights, oracles.signal(table), among=table.w)
    assert_near(thrice.do(1).mean(), 2 * np.sin(1), error)
    assert thrice.do(1).mean().std_error == pytest.approx(once.do(1).mean().std_error, rel=0.25)
    assert once.compare(1, 0).summary().missing_outcomes.max() == table.y.isna().sum()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("treatment", ["t", ["t", "b"]], ids=["one dose", "two doses"])
def test_every_kind_of_outcome(kind, treatment):
    table, rng = dosed(), np.random.default_rng(2)
    table["y"] = outcome_of_kind(kind, 0.7 * table.a + 0.5 * table.t, rng)
    truth = outcome_of_kind(kind, 0.7 * rng.normal(size=200_000) + 0.5, rng)
    law = fit(table, treatment=treatment, confounders=["a"]).do([1, 0][: len(treatment)])
    y = np.quantile(truth, [0.2, 0.5, 0.7], method="lower")
    y = y[y < truth.max()]  # at the top, the CDF is 1 without error
    assert law.cdf(table.y.max()).value == 1
    weights = oracles.dose_weights(table, 1)
    if treatment != "t":
        weights = oracles.least_squares_weights(table[treatment], [1, 0], table[["a"]])
    outcomes = outcome_of_kind(kind, np.repeat(0.7 * table.a.to_numpy() + 0.5, 200), rng)
    errors = oracles.LawErrors(weights, outcomes.reshape(-1, 200))
    assert_near(law.cdf(y), (truth[:, None] <= y).mean(0), errors.cdf(y))
    assert_near(law.mean(), truth.mean(), errors.mean())
    draws = law.sample(2000)
    assert table.y.min() <= draws.min() and draws.max() <= table.y.max()
    assert (table.y % 1).any() or not (draws % 1).any()


def test_plots(study):
    curve, (fan, ridges) = study.curve([1, -1, 0]), Figure().subplots(1, 2)
    assert curve.plot(fan).lines[1].get_ydata().tolist() == curve.mean().value[[1, 2, 0]].tolist()
    labels = curve.plot(ridges, kind="ridgeline").get_yticklabels()
    assert [label.get_text() for label in labels] == ["1", "-1", "0"]


@given(st.integers(0, 999), st.floats(-0.8, 0.8))
def test_local_linear_weights_equal_a_weighted_regression(seed, edge):
    rng = np.random.default_rng(seed)
    distances, weights, noise = rng.uniform(edge, 3, 200), rng.random(200), rng.normal(size=200)
    y = distances + 0.1 * noise
    intercept = np.polynomial.polynomial.polyfit(distances, y, 1, w=np.sqrt(weights))[0]
    factors = Kernel(None, 1).centred(distances, weights).line_factors(distances)
    assert np.average(y, weights=weights * factors) == pytest.approx(intercept, abs=0.02)


def test_an_outcome_moved_to_its_own_dose_stays_put():
    cdf, outcomes = np.array([0.2, 0.5, 0.9, 1.0]), np.arange(4)
    ranks = np.c_[np.r_[0, cdf[:-1]], cdf]
    moved = moved_indicators(np.tile(cdf, (4, 1)), ranks)
    np.testing.assert_allclose(moved, outcomes[:, None] <= outcomes, atol=1e-12)


@pytest.mark.filterwarnings("ignore::dodensity.OverlapWarning")
def test_a_dose_that_is_nearly_always_the_highest_is_diagnosed():
    table = dosed(3000).assign(t=lambda rows: rows.t.clip(upper=rows.t.quantile(0.015)))
    assert fit(table).diagnostics([table.t.max()]).overlap.rows.item() >= 2955


def test_a_refusal_survives_the_users_choice_of_joblib_backend(study):
    with joblib.parallel_config(backend="loky"), pytest.raises(dd.InputError, match="supported"):
        study.curve([0, 1, 99])
