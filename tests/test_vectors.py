"""Several treatments at once."""

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression

import dodensity as dd
from tests.conftest import FixedNormal, assert_near, confounded, dosed, effect, fit


def with_doses(response, n=2000):
    """Y under do(t, u) is normal, with mean response(t, u) and variance 2.25."""
    table = dosed(n)
    noise = table.y - 2 * np.sin(table.t)
    table["u"] = 0.5 * table.b - 0.3 * table.a**2 + np.random.default_rng(2).normal(size=n)
    return table.assign(y=response(table.t, table.u) + noise)


def linear(t, u):
    return t - 2 * u


def curved(t, u):
    return np.sin(1.5 * t) + 0.4 * u**2 + 0.5 * t * u


def test_a_linear_effect_matches_least_squares():
    table = with_doses(linear)
    study = fit(table, treatment=["t", "u"])
    design = np.c_[np.ones(2000), table[["t", "u", "a", "b"]]]
    slope = np.linalg.lstsq(design, table.y)[0][1]
    found = effect(study, (1, 0), {"u": 0, "t": 0})
    assert_near(found, slope, errors=1)
    assert found.std_error == pytest.approx(np.linalg.inv(design.T @ design)[1, 1] ** 0.5, rel=0.2)


@pytest.mark.parametrize("model", [None, FixedNormal(0)], ids=["default", "blind"])
def test_a_curved_effect_is_debiased(model):
    study = fit(with_doses(curved, 4000), treatment=["t", "u"], model=model)
    doses = [(0, 0), (1, 1), (-1, 0.5), (0.5, -1.5)]
    assert_near(study.curve(doses).mean(), curved(*np.transpose(doses)))
    if model is None:
        y = np.linspace(0, 4, 5)
        assert_near(study.do((1, 1)).cdf(y), stats.norm.cdf(y, curved(1, 1), 1.5))


def test_a_dose_that_changes_the_spread_is_corrected():
    table = with_doses(linear, 4000)
    table["y"] = table.a + np.exp(0.2 * table.t) * np.random.default_rng(3).normal(size=4000)
    study = fit(table, treatment=["t", "u"], model=FixedNormal())
    assert_near(study.do((1, 0)).std(), np.hypot(1, np.exp(0.2)))


def test_discrete_treatments_are_crossed():
    table = confounded(2000)
    table["g"] = np.where(table.b + np.random.default_rng(2).logistic(size=2000) > 0, "on", "off")
    table["y"] += 2 * table.t * (table.g == "on")
    study = fit(table, treatment=["t", "g"])
    assert study.arms == [(0, "off"), (0, "on"), (1, "off"), (1, "on")]
    for arm, mean in zip(study.arms, (0, 0, 1, 3), strict=True):
        assert_near(study.do(arm).mean(), mean)
    assert_near(effect(study, (1, "on"), (1, "off"), among={"g": "on"}), 2)
    with pytest.raises(dd.InputError, match=r"No row has 't', 'g' = \(0, 'on'\)"):
        fit(table[(table.t == 1) | (table.g == "off")], treatment=["t", "g"]).do((0, "on"))


@pytest.mark.parametrize("doses", [["t"], ["t", "u"]])
def test_arms_and_doses_mix(doses):
    table = with_doses(lambda t, u: t, 3000)
    table["g"] = table.a + np.random.default_rng(3).logistic(size=3000) > 0
    table["y"] += table.g * (1 + table.t)
    study, at = fit(table, treatment=["g", *doses]), dict.fromkeys(doses, 0.5)
    assert_near(study.curve([{"g": g, **at} for g in (False, True)]).mean(), [0.5, 2])


def test_a_dose_among_several_may_often_be_zero():
    table = with_doses(lambda t, u: t, 3000)
    table["u"] = np.exp(table.u / 2) * (np.random.default_rng(3).random(3000) < 0.6)
    table["y"] += 2 * (table.u == 0)
    assert_near(effect(fit(table, treatment=["t", "u"]), (0, 0), (0, 0.7)), 2)


def test_a_dose_that_copies_a_confounder_is_refused():
    study = fit(with_doses(linear, 600).assign(u=lambda d: 2 * d.b + 1), treatment=["t", "u"])
    with pytest.raises(dd.InputError, match="Check that no dose follows from the confounders"):
        study.do((0, 2))


def test_refusals():
    table = with_doses(linear).assign(u=lambda d: d.t + 0.2 * d.u)
    study = fit(table, treatment=["t", "u"])
    refused = {
        "outside the data.*supported range": (200, 0),
        "No rows have a combination": (1.5, -1.5),
        "exactly one value for each of 't', 'u'": 1,
        "'u' is a dose, so it takes a finite number": (1, "high"),
    }
    for message, t in refused.items():
        with pytest.raises(dd.InputError, match=message):
            study.do(t)
    for options in ({"method": "ipw"}, {"propensity": LogisticRegression()}):
        with pytest.raises(dd.InputError, match="several"):
            fit(table, treatment=["t", "u"], **options)
