"""For whom, and how different."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dodensity as dd
from tests.conftest import assert_near, confounded, dosed, effect, fit, outcome_of_kind

pytestmark = pytest.mark.filterwarnings("ignore::dodensity.OverlapWarning")


@pytest.mark.parametrize("kind", ["long-tailed", "earnings", "count", "large count", "ordinal"])
def test_summaries_equal_those_of_the_rows_themselves(kind):
    """Among the treated, do(treated) is just their empirical law."""
    table = confounded(1000)
    table["y"] = outcome_of_kind(kind, table.a, np.random.default_rng(0))
    law, y = fit(table).do(1, {"t": 1}), np.sort(table.y[table.t == 1])
    fine = np.repeat(y, 10)
    pairs = [
        (law.gini(), np.abs(y[:, None] - y).mean() / (2 * y.mean())),
        (law.expected_shortfall(0.6), fine[: 6 * len(y)].mean()),
        (law.expected_shortfall(0.1, "upper"), fine[-len(y) :].mean()),
        (law.expectation(np.sqrt), np.sqrt(y).mean()),
        (
            law.interquantile_range(0.1, 0.9),
            np.ptp(np.quantile(y, [0.1, 0.9], method="inverted_cdf")),
        ),
    ]
    for estimate, direct in pairs:
        assert estimate.value == pytest.approx(direct, abs=0.3 * estimate.std_error + 1e-9)
    assert pairs[3][0].std_error == pytest.approx(stats.sem(np.sqrt(y)), rel=0.15)


def test_the_gini_coefficient_has_the_jackknife_error():
    table = confounded(600).assign(y=lambda d: np.exp(d.y / 3))
    y = table.y[table.t == 1].to_numpy()
    left_out = [
        np.abs(z[:, None] - z).mean() / (2 * z.mean())
        for z in map(np.delete, [y] * len(y), range(len(y)))
    ]
    error = np.std(left_out) * np.sqrt(len(y) - 1)
    assert fit(table).do(1, {"t": 1}).gini().std_error == pytest.approx(error, rel=0.12)


def test_distances_equal_their_closed_forms():
    versus, z = fit(confounded(8000)).compare(1, 0), 1 / 1.5
    overlap = 2 * stats.norm.cdf(z / 2) - 1
    truths = {
        "wasserstein": 1,
        "ks": overlap,
        "total_variation": overlap,
        "l2": np.sqrt((1 - np.exp(-(z**2) / 4)) / (1.5 * np.sqrt(np.pi))),
        "hellinger": np.sqrt(1 - np.exp(-(z**2) / 8)),
        "kl": z**2 / 2,
    }
    for name, truth in truths.items():
        low, high = versus.distance(name).interval()
        assert 0.4 * truth < low < truth < high < 1.8 * truth, name
    assert versus.test("equal").p_value < 0.001 < 0.01 < versus.test("shift").p_value
    assert versus.test("dominates").p_value > 0.5


def test_distances_of_a_binary_outcome():
    versus = fit(confounded().assign(y=lambda d: 3 * (d.y > 0))).compare(1, 0)
    gap = abs((versus.treated.pmf(0) - versus.reference.pmf(0)).value)
    found = [versus.distance(name).value for name in ("wasserstein", "ks", "total_variation", "l2")]
    np.testing.assert_allclose(found, gap * np.array([3, 1, 1, np.sqrt(2)]))


def test_tests_tell_the_nulls_apart():
    table = confounded(3000)
    untreated = table.y - table.t
    wider = fit(table.assign(y=untreated * (1 + table.t))).compare(1, 0)
    assert max(wider.test(null).p_value for null in ("equal", "dominates", "shift")) < 0.001
    moved = fit(table.assign(y=np.maximum(untreated, 0) + 0.3 * table.t))
    assert moved.compare(1, 0).test("shift").p_value > 0.01
    assert moved.compare(0, 1).test("dominates").p_value < 0.001
    same = fit(table.assign(y=untreated)).compare(1, 0)
    assert same.test("equal").p_value > 0.01 and same.distance("hellinger").interval(0.99)[0] == 0
    with pytest.raises(dd.InputError, match="no valid tests"):
        fit(confounded(), method="plugin").compare(1, 0).test("equal")


def test_doses_are_compared_too():
    versus = fit(dosed()).compare(1, 0)
    assert_near(versus.distance("wasserstein"), 2 * np.sin(1))
    assert versus.test("equal").p_value < 0.001


def test_subgroups_have_joint_uncertainty():
    study = fit(confounded(3000).assign(y=lambda d: d.y + d.t * (d.b > 0)))
    high, low = (effect(study, among={"b": pd.Interval(*ends)}) for ends in ((0, 9), (-9, 0)))
    assert_near(high - low, 1)
    assert (high - effect(study)).std_error < 0.8 * high.std_error


def test_decomposition_equals_reweighting_by_cells():
    table = confounded(4000).assign(
        a=lambda d: np.digitize(d.a, [-0.5, 0.5]), w=lambda d: np.exp(d.b / 2)
    )
    parts = fit(table, confounders=["a"], weights="w").decompose(1, 0).mean()
    totals = table.assign(y=table.y * table.w).groupby(["t", "a"])[["y", "w"]].sum()
    means, shares = (totals.y / totals.w).unstack(), totals.w.unstack()
    observed = [np.average(means.loc[t], weights=shares.loc[t]) for t in (0, 1)]
    composition = np.average(means.loc[0], weights=shares.loc[1]) - observed[0]
    assert parts.total.value == pytest.approx(observed[1] - observed[0], abs=0.005)
    assert parts.composition.value == pytest.approx(
        composition, abs=0.3 * parts.composition.std_error
    )
    assert (parts.composition + parts.structure - parts.total).std_error < 1e-9
    with pytest.raises(dd.InputError, match="dose"):
        fit(dosed(400)).decompose(1, 0)


def test_a_shortfall_that_a_point_mass_just_fills_is_still_uncertain():
    law = fit(confounded().assign(y=lambda d: np.maximum(d.y, 0))).do(0)
    shortfall = law.expected_shortfall(law.pmf(0).value - 0.005)
    assert shortfall.value == pytest.approx(0, abs=1e-12) and shortfall.interval()[1] > 0.005
