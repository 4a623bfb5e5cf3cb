"""For whom, and how different."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dodensity as dd
from tests import oracles
from tests.conftest import (
    assert_binomial,
    assert_near,
    confounded,
    dosed,
    effect,
    fit,
    outcome_of_kind,
)

pytestmark = pytest.mark.filterwarnings("ignore::dodensity.OverlapWarning")


def summaries(y):
    y, n = np.sort(y), len(y)
    fine = np.repeat(y, 10)
    return [
        (2 * np.arange(n) + 1 - n) @ y / (n * y.sum()),  # half the mean gap, over the mean
        fine[: 6 * n].mean(),
        fine[-n:].mean(),
        np.sqrt(y).mean(),
        np.ptp(np.quantile(y, [0.1, 0.9], method="inverted_cdf")),
    ]


@pytest.mark.parametrize("kind", ["long-tailed", "earnings", "count", "large count", "ordinal"])
def test_summaries_equal_those_of_the_rows_themselves(kind):
    """Among the treated, do(treated) is just their empirical law."""
    table = confounded(1000)
    table["y"] = outcome_of_kind(kind, table.a, np.random.default_rng(0))
    law, y = fit(table).do(1, {"t": 1}), np.sort(table.y[table.t == 1])
    estimates = [
        law.gini(),
        law.expected_shortfall(0.6),
        law.expected_shortfall(0.1, "upper"),
        law.expectation(np.sqrt),
        law.interquantile_range(0.1, 0.9),
    ]
    errors = oracles.bootstrap_error(summaries, y)
    for estimate, direct, error in zip(estimates, summaries(y), errors, strict=True):
        assert estimate.value == pytest.approx(direct, abs=0.3 * error + 1e-9)
    assert estimates[3].std_error == pytest.approx(stats.sem(np.sqrt(y)), rel=0.15)


def test_the_gini_coefficient_has_the_jackknife_error():
    table = confounded(600).assign(y=lambda d: np.exp(d.y / 3))
    y = table.y[table.t == 1].to_numpy()
    left_out = [
        np.abs(z[:, None] - z).mean() / (2 * z.mean())
        for z in map(np.delete, [y] * len(y), range(len(y)), strict=True)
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


def test_the_test_of_equal_laws_has_the_size_and_power_of_kolmogorov_and_smirnovs():
    runs, t, ours, theirs = 80, np.arange(400) % 2, [], []
    for seed in range(runs):
        y = np.random.default_rng(seed).normal(size=400)
        study = fit(pd.DataFrame({"t": t, "y": y}), confounders=[], method="ipw", folds=2, n_jobs=1)
        ours.append(study.compare(1, 0).test("equal").p_value)
        theirs.append(stats.ks_2samp(y[t == 1], y[t == 0]).pvalue)
    assert_binomial(np.sum(np.array(ours) < 0.05), runs, 0.05)
    # 80 runs cannot show too few rejections, so the critical gap is compared, which sets the power.
    # It errs wide by a factor of 1 + 1 / sqrt(200) on purpose. Twice that excess is a fault.
    ratio = stats.kstwobign.isf(theirs).sum() / stats.kstwobign.isf(ours).sum()
    assert ratio == pytest.approx(1, abs=2 / np.sqrt(200))


def test_doses_are_compared_too():
    table = dosed()
    versus = fit(table).compare(1, 0)
    # Between shifted laws it is the effect on the mean. A distance's own error is only a bound.
    error = oracles.mean_error(oracles.dose_weights(table, 1) - oracles.dose_weights(table, 0))
    assert_near(versus.distance("wasserstein"), 2 * np.sin(1), error, factor=None)
    assert versus.test("equal").p_value < 0.001


def test_subgroups_have_joint_uncertainty():
    table = confounded(3000).assign(y=lambda d: d.y + d.t * (d.b > 0))
    study = fit(table)
    high, low = (effect(study, among={"b": pd.Interval(*ends)}) for ends in ((0, 9), (-9, 0)))
    first, second = (oracles.effect_weights(table, among=g) for g in (table.b > 0, table.b <= 0))
    assert_near(high - low, 1, oracles.mean_error(first - second))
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
    # Each row's influence on the mean of controls in the treated's mix, less their own mean.
    own, fitted = table.w / table.groupby("t").w.transform("sum"), table.a.map(means.loc[0])
    odds = table.a.map(shares.loc[1] / shares.loc[0]) * shares.loc[0].sum() / shares.loc[1].sum()
    of_controls = odds * (table.y - fitted) - (table.y - observed[0])
    influence = own * np.where(table.t, fitted - observed[0] - composition, of_controls)
    assert_near(parts.composition, composition, np.linalg.norm(influence), errors=0.3)
    assert (parts.composition + parts.structure - parts.total).std_error < 1e-9
    with pytest.raises(dd.InputError, match="dose"):
        fit(dosed(400)).decompose(1, 0)


def test_a_shortfall_that_a_point_mass_just_fills_is_still_uncertain():
    law = fit(confounded().assign(y=lambda d: np.maximum(d.y, 0))).do(0)
    shortfall = law.expected_shortfall(law.pmf(0).value - 0.005)
    assert shortfall.value == pytest.approx(0, abs=1e-12) and shortfall.interval()[1] > 0.005
