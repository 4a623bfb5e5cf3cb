"""One dose."""

import pickle
import re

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
from dodensity.estimation.sums import moved_indicators
from dodensity.treatments.kernel import Kernel
from tests.conftest import KINDS, assert_near, dosed, effect, figures, fit, outcome_of_kind


@pytest.fixture(scope="module")
def study():
    return fit(dosed())


def test_recovers_the_law_along_the_dose(study):
    doses = np.linspace(-2.2, 2.2, 9)
    curve, means = study.curve(doses), 2 * np.sin(doses)
    assert_near(curve.mean(), means)
    assert_near(curve.quantile([0.25, 0.75]), stats.norm.ppf([0.25, 0.75], means[:, None], 1.5))
    y = np.linspace(-1, 4, 6)
    assert_near(study.do(1).pdf(y), stats.norm.pdf(y, 2 * np.sin(1), 1.5))


def test_a_curve_is_do_at_each_dose_with_a_wider_band(study):
    mean = study.curve([-1, 0, 1]).mean()
    assert mean.value[2] == study.do(1).mean().value
    assert (mean.band()[1] > mean.interval()[1]).all()
    frame = study.curve([0, 1]).quantile([0.1, 0.9]).to_frame()
    assert frame[["dose", "p"]].to_numpy().tolist() == [[0, 0.1], [0, 0.9], [1, 0.1], [1, 0.9]]


def test_the_weights_are_the_true_density_ratio(study):
    sample, table = study._table.sample, dosed()
    found = sample.nuisances.chances.of(0, np.ones(1), 1.0)
    truth = stats.norm.pdf(1, 0.5 * table.a) / stats.norm.pdf(1, 0, np.sqrt(1.25))
    assert np.abs(np.log(found / truth)).mean() < 0.1


@pytest.mark.parametrize("options", [{"method": "ipw"}, {"propensity": LogisticRegression()}])
def test_other_ways_to_weight(options):
    assert_near(effect(fit(dosed(4000), **options), 1, -1), 4 * np.sin(1))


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
    assert_near(means, np.sin(4 * doses))
    assert (means.std_error > study.curve(doses).mean().std_error).all()


def test_a_skewed_heaped_dose_with_many_zeros():
    table, rng = dosed(3000), np.random.default_rng(2)
    noise = table.y - 2 * np.sin(table.t)
    dose = np.ceil(np.exp(2.5 + 0.6 * table.t))
    dose = dose.mask(rng.random(3000) < 0.7, 5 * np.ceil(dose / 5))
    table["t"] = dose * (rng.random(3000) < expit(1 + table.b))
    table["y"] = np.where(table.t > 0, np.log(table.t.clip(1)), 5) + noise
    study = fit(table)
    assert_near(study.curve([0, 5, 10, 12.5, 40]).mean(), [5, *np.log([5, 10, 12.5, 40])])
    with pytest.raises(dd.InputError, match="supported range is 0 and "):
        study.do(0.2)


def test_refusal_names_a_range_that_works(study):
    with pytest.raises(dd.InputError, match="'t' = 200 is outside the data") as refusal:
        study.do(200)
    ends = re.search(r"range is (\S+) to (\S+) for 't'", str(refusal.value)).groups()
    assert study.dose_range() == tuple(map(float, ends))
    with pytest.warns(dd.OverlapWarning):
        assert_near(study.curve(study.dose_range()).mean(), 2 * np.sin(study.dose_range()))
    with pytest.raises(dd.InputError, match="supported range"):
        study.do(dosed().t.max())


def test_a_gap_in_the_doses_is_refused():
    table = dosed().assign(t=lambda d: d.t + 30 * (d.index % 2))
    with pytest.raises(dd.InputError, match=r"worth only 0.0 rows.* to .* and .* to "):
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
    assert_near(thrice.do(1).mean(), 2 * np.sin(1))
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
    assert_near(law.cdf(y), (truth[:, None] <= y).mean(0))
    assert_near(law.mean(), truth.mean())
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
    tilt = Kernel(None, 1).centred(distances, weights).tilt(distances)
    assert np.average(y, weights=weights * tilt) == pytest.approx(intercept, abs=0.02)


def test_an_outcome_moved_to_its_own_dose_stays_put():
    cdf, outcomes = np.array([0.2, 0.5, 0.9, 1.0]), np.arange(4)
    ranks = np.c_[np.r_[0, cdf[:-1]], cdf]
    moved = moved_indicators(np.tile(cdf, (4, 1)), ranks)
    np.testing.assert_allclose(moved, outcomes[:, None] <= outcomes, atol=1e-12)
