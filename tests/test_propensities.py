"""Known propensities, and those of a sample with weights."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import dodensity as dd
from dodensity.learners import TrainingSet
from dodensity.nuisances.classifier import Classifier
from tests.conftest import confounded, effect, fit


@pytest.fixture
def known(table):
    """The table, and the weighted difference in means by hand."""
    table["p"] = p = expit(0.8 * table.a)
    means = [np.average(table.y, weights=w) for w in (table.t / p, (1 - table.t) / (1 - p))]
    return table, pytest.approx(means[0] - means[1], abs=0.01)


def weighted(table, propensity, arms=(1, 0)):
    return effect(fit(table, method="ipw", propensity=propensity), *arms).value


def test_the_order_of_categories_does_not_move_a_propensity(known):
    table, right = known
    table["t"] = pd.Categorical(table.t, [1, 0])
    for propensity in ("p", table.p, np.c_[1 - table.p, table.p], {1: table.p, 0: 1 - table.p}):
        assert weighted(table, propensity) == right


@pytest.mark.parametrize("labels", [["placebo", "drug"], ["control", "treated"]])
def test_words_in_two_orders_take_the_one_that_fits(known, labels):
    table, right = known
    arms = pd.Categorical(np.array(labels)[table.t], sorted(labels, reverse=True))
    with pytest.warns(dd.DataWarning, match=f"taken as the propensity of '{labels[1]}'"):
        assert weighted(table.assign(t=arms), "p", labels[::-1]) == right


def test_the_propensity_of_the_other_arm_is_refused(known):
    table = known[0].assign(t=lambda d: np.where(d.t, "drug", "placebo"))
    with pytest.raises(dd.InputError, match="'p' is read as the propensity of 'placebo'"):
        fit(table, propensity="p")


def test_a_series_goes_by_its_index(known):
    table, right = known
    shuffled, both = table.sort_values("y"), pd.DataFrame({0: 1 - table.p, 1: table.p})
    for propensity in (table.p, both, dict(both.items()), pd.concat([table.p, pd.Series({-1: 0})])):
        assert weighted(shuffled, propensity) == right
    assert weighted(table.set_axis(table.index + 1000), table.p) == right
    for data in (table.set_axis(table.index + 5), dict(table.items())):
        with pytest.raises(dd.InputError, match="index of propensity="):
            fit(data, propensity=shuffled.p)


def test_a_series_that_fits_only_by_position_is_refused(known):
    shuffled = known[0].sort_values("y")
    with pytest.raises(dd.InputError, match="by its position, but not by its index"):
        fit(shuffled, propensity=pd.Series(shuffled.p.to_numpy()))


def test_each_rows_own_treatment_goes_by_its_index(study, table):
    rows = table.head(20).sort_values("y")
    expected = study.conditional(rows, rows.t.to_numpy()).mean()
    np.testing.assert_array_equal(study.conditional(rows, table.t).mean(), expected)


def test_an_oversampled_arm_has_its_own_mean(table):
    study = fit(table.assign(w=np.where(table.t, 1, 300)), confounders=[], weights="w")
    assert study.do(1).mean().value == pytest.approx(table.y[table.t == 1].mean(), abs=0.02)
    assert not study.do(1).notes


def test_an_arm_that_is_oversampled_where_it_is_rare():
    table = confounded(1500).assign(b=lambda d: 1 * (d.b > 0), y=lambda d: d.y - d.b / 2)
    study = fit(table.assign(w=np.where(table.t & table.b, 1, 300)), weights="w")
    found = effect(study)
    assert abs(found.value - 1) < 0.25 and found.std_error < 0.12 and not study.do(1).notes


@pytest.mark.parametrize(
    "classifier",
    [
        GridSearchCV(LogisticRegression(), {"alpha": [1.0]}, cv=2),
        make_pipeline(make_pipeline(StandardScaler(), LogisticRegression())),
        make_pipeline(StandardScaler(), KNeighborsClassifier(300)),
        CalibratedClassifierCV(KNeighborsClassifier(300), cv=2, ensemble=False),
        LinearDiscriminantAnalysis(),
    ],
)
def test_sampling_weights_reach_any_classifier(classifier):
    rng = np.random.default_rng(0)
    x = rng.normal(size=20_000)
    t = 1 * (x + rng.logistic(size=len(x)) > 0)
    chance = np.where(t, 0.5, np.where(x > 0, 0.15, 0.45))
    kept = rng.random(len(x)) < chance
    sample = TrainingSet(x[kept, None], 1 / chance[kept], np.arange(kept.sum()))
    fitted, at = Classifier.fit(classifier, sample, t[kept], 2, rng), np.array([-0.7, 0.5])
    # Without the weights, the second would be 0.85 and not 0.62.
    np.testing.assert_allclose(fitted.predict_proba(at[:, None])[:, 1], expit(at), atol=0.09)
