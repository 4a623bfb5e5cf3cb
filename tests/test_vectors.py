"""Several treatments at once."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import dodensity as dd
from tests import oracles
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


def curved_terms(t, u):
    return np.transpose([np.sin(1.5 * t), u**2, t * u])


def test_a_linear_effect_matches_least_squares():
    table = with_doses(linear)
    study = fit(table, treatment=["t", "u"])
    design = np.c_[np.ones(2000), table[["t", "u", "a", "b"]]]
    slope = np.linalg.lstsq(design, table.y)[0][1]
    found = effect(study, (1, 0), {"u": 0, "t": 0})
    error = np.linalg.inv(design.T @ design)[1, 1] ** 0.5
    assert_near(found, slope, error, errors=1, factor=1.2)


@pytest.mark.parametrize("model", [None, FixedNormal(0)], ids=["default", "blind"])
def test_a_curved_effect_is_debiased(model):
    table = with_doses(curved, 4000)
    study = fit(table, treatment=["t", "u"], model=model)
    doses = [(0, 0), (1, 1), (-1, 0.5), (0.5, -1.5)]
    terms, confounders = curved_terms(table.t, table.u), table[["a", "b"]]
    weights = [oracles.least_squares_weights(terms, curved_terms(*at), confounders) for at in doses]
    outcomes = oracles.around(curved(1, 1) + oracles.signal(table))
    errors = [oracles.LawErrors(w, outcomes, blind=model is not None) for w in weights]
    # The oracle is told the three terms. The study also fits their relatives, so its error is more.
    means = study.curve(doses).mean()
    assert_near(means, curved(*np.transpose(doses)), [e.mean() for e in errors], factor=2)
    if model is None:
        y = np.linspace(0, 4, 5)
        assert_near(study.do((1, 1)).cdf(y), stats.norm.cdf(y, curved(1, 1), 1.5), errors[1].cdf(y))


def test_a_dose_that_changes_the_spread_is_corrected():
    table = with_doses(linear, 4000)
    table["y"] = table.a + np.exp(0.2 * table.t) * np.random.default_rng(3).normal(size=4000)
    study = fit(table, treatment=["t", "u"], model=FixedNormal())
    weights = oracles.least_squares_weights(table[["t", "u"]], (1, 0), table[["a", "b"]])
    errors = oracles.LawErrors(weights, oracles.around(table.a, np.exp(0.2)))
    assert_near(study.do((1, 0)).std(), np.hypot(1, np.exp(0.2)), errors.std())


def test_discrete_treatments_are_crossed():
    table = confounded(2000)
    table["g"] = np.where(table.b + np.random.default_rng(2).logistic(size=2000) > 0, "on", "off")
    table["y"] += 2 * table.t * (table.g == "on")
    study = fit(table, treatment=["t", "g"])
    assert study.arms == [(0, "off"), (0, "on"), (1, "off"), (1, "on")]
    chances = {"on": expit(table.b), "off": expit(-table.b)}
    inverse = {g: (table.g == g) / chance for g, chance in chances.items()}
    for (t, g), mean in zip(study.arms, (0, 0, 1, 3), strict=True):
        weights = oracles.arm_weights(table, t, among=inverse[g])
        assert_near(
            study.do((t, g)).mean(), mean, oracles.mean_error(weights, oracles.signal(table))
        )
    on, off = (oracles.arm_weights(table, among=chances["on"] * inverse[g]) for g in ("on", "off"))
    found = effect(study, (1, "on"), (1, "off"), among={"g": "on"})
    assert_near(found, 2, oracles.mean_error(on - off))
    with pytest.raises(dd.InputError, match=r"No row has 't', 'g' = \(0, 'on'\)"):
        fit(table[(table.t == 1) | (table.g == "off")], treatment=["t", "g"]).do((0, "on"))


@pytest.mark.parametrize("doses", [["t"], ["t", "u"]])
def test_arms_and_doses_mix(doses):
    table = with_doses(lambda t, u: t, 3000)
    table["g"] = table.a + np.random.default_rng(3).logistic(size=3000) > 0
    table["y"] += table.g * (1 + table.t)
    study, at = fit(table, treatment=["g", *doses]), dict.fromkeys(doses, 0.5)
    if doses == ["t"]:
        inverse = (~table.g / expit(-table.a), table.g / expit(table.a))
        weights = [oracles.dose_weights(table, 0.5, among) for among in inverse]
    else:
        # Several doses are corrected within each arm, so each arm has its own slopes here too.
        X, point = table[["t", "u", "a", "b"]], [0.5, 0.5, table.a.mean(), table.b.mean()]
        weights = [oracles.least_squares_weights(X[table.g == g], point) for g in (False, True)]
    errors = [np.hypot(np.linalg.norm(w), oracles.signal(table).sem()) for w in weights]
    means = study.curve([{"g": g, **at} for g in (False, True)]).mean()
    assert_near(means, [0.5, 2], errors, factor=3)  # the oracle need not search for its terms


def test_a_dose_among_several_may_often_be_zero():
    table = with_doses(lambda t, u: t, 3000)
    table["u"] = np.exp(table.u / 2) * (np.random.default_rng(3).random(3000) < 0.6)
    table["y"] += 2 * (table.u == 0)
    terms, points = np.c_[table.t, table.u, table.u == 0], ([0, 0, 1], [0, 0.7, 0])
    first, second = (oracles.least_squares_weights(terms, x, table[["a", "b"]]) for x in points)
    found = effect(fit(table, treatment=["t", "u"]), (0, 0), (0, 0.7))
    assert_near(found, 2, oracles.mean_error(first - second))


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
