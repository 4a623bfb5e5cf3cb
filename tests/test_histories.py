"""Numbered columns, and the statistics of them that the models are given."""

from itertools import groupby

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.special import expit

import dodensity as dd
from dodensity.data.histories import History, numbered_families
from tests import oracles
from tests.conftest import assert_near, effect, fit

pytestmark = pytest.mark.filterwarnings("ignore::dodensity.OverlapWarning")
MONTHS = [f"Month_{k}" for k in range(1, 13)]
HISTORIES = arrays(
    float,
    array_shapes(min_dims=2, max_dims=2, min_side=2, max_side=8),
    elements=st.sampled_from([-2, -0.5, 0, 1, 3, np.nan]),
)


def recoveries(n=1500, seed=0):
    """The effect is 1. Whether the best month follows the worst confounds it."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 12))
    rose = np.sign(x.argmax(1) - x.argmin(1))
    t = 1 * (rng.random(n) < expit(rose))
    table = pd.DataFrame(x, columns=MONTHS)
    return table.assign(rose=rose, t=t, y=t + 1.5 * rose + rng.normal(size=n))


def assert_as_if_known(found, table):
    weights = oracles.effect_weights(table, expit(table.rose))
    assert_near(found, 1, oracles.mean_error(weights))


def statistics_of(study):
    return [name for own in study._engine.rows.encoder.histories for name in own.statistics]


@pytest.fixture(scope="module")
def recovery_study():
    return fit(recoveries(), confounders=sorted(MONTHS))  # which puts month 10 before month 2


@pytest.mark.parametrize(
    ("names", "families"),
    [
        (["x10", "X9", "age", "x_8", "x0"], [(4, 1, 0)]),
        (["wk02_spend", "wk01_spend", "wk01_visits"], [(1, 0)]),
        (["re75", "re74", "u74", "u75"], [(1, 0), (2, 3)]),
        ([2020, 2019, "region"], [(1, 0)]),
        (["2020q1", "2019q1", "2019q2"], [(1, 2, 0), (1, 0), (1, 2)]),
        (["a", "b", "c1"], []),
    ],
)
def test_families_go_by_their_numbers(names, families):
    assert numbered_families(dict(enumerate(names))) == families


@given(HISTORIES)
def test_statistics_equal_a_loop_over_each_row(cells):
    history = History("x", tuple(range(cells.shape[1])), 0.0)
    found = pd.DataFrame(history.summaries(cells), columns=history.statistics)
    assert np.isfinite(found).all(axis=None)
    for k, row in enumerate(cells):
        np.testing.assert_allclose(history.summaries(row[None])[0], found.loc[k], atol=1e-12)
        x = pd.Series(row).ffill().bfill().fillna(0).tolist()
        spells = [len(list(run)) for is_high, run in groupby(v > 0 for v in x) if not is_high]
        expected = {
            "trend": np.polyfit(range(len(x)), x, 1)[0],
            "peak after trough": np.sign(x.index(max(x)) - x.index(min(x))),
            "largest fall from a high": max(a - b for j, a in enumerate(x) for b in x[j:]),
            "longest low spell": max(spells, default=0),
            "time since high": next((j for j, v in enumerate(x[::-1]) if v > 0), len(x)),
        }
        np.testing.assert_allclose(found.loc[k, list(expected)], [*expected.values()], atol=1e-9)


def test_confounding_by_order_is_removed(recovery_study):
    assert_as_if_known(effect(recovery_study), recoveries())
    assert statistics_of(recovery_study) == ["peak after trough"]


def test_new_rows_get_their_own_statistics(recovery_study):
    rows = recoveries(200, seed=1)
    means = recovery_study.conditional(rows, 0).mean()
    assert np.sqrt(np.mean((means - 1.5 * rows.rose) ** 2)) < 0.25  # 1.5 if order were ignored
    assert np.mean(recovery_study.cate(rows, 1, 0)) == pytest.approx(1, abs=0.25)


def test_the_balance_table_names_the_statistic(recovery_study):
    terms = recovery_study.diagnostics().balance.term
    assert "Month_1 to Month_12: peak after trough" in set(terms)


def test_rules_see_only_the_users_columns(recovery_study):
    def everyone(rows):
        assert list(rows) == sorted(MONTHS)
        return np.ones(len(rows), int)

    found, wanted = (recovery_study.do(t).mean().value for t in (dd.Rule(everyone), 1))
    assert found == pytest.approx(wanted)


def test_beside_missing_cells_and_summarised_levels():
    table, rng = recoveries(), np.random.default_rng(1)
    months = table[MONTHS]
    is_inner = months.lt(months.max(axis=1), axis=0) & months.gt(months.min(axis=1), axis=0)
    table[MONTHS] = months.mask(is_inner & (rng.random(months.shape) < 0.1))
    table["shop"] = [f"s{k}" for k in rng.integers(50, size=len(table))]
    table["Month_13"] = np.nan
    study = fit(table, confounders=["shop", "Month_*"])
    assert_as_if_known(effect(study), table)
    assert np.corrcoef(study.conditional(table, 0).mean(), table.rose)[0, 1] > 0.95


def test_a_large_table_in_blocks(small_limits):
    table = recoveries(8000)
    study = fit(table, confounders=MONTHS)
    assert study.n_sampled < study.n_rows
    assert_as_if_known(effect(study), table)


def test_curves_in_unrelated_columns_admit_nothing():
    table, rng = recoveries(), np.random.default_rng(1)
    signal = table.Month_1**2 + table.Month_2 * table.Month_3 + table.Month_4
    table["t"] = 1 * (rng.random(len(table)) < expit(table.Month_4))
    table["y"] = table.t + signal + rng.normal(size=len(table))
    assert not statistics_of(fit(table, confounders=MONTHS, folds=0.5))


def test_many_weak_columns_share_their_level():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(200, 300))).add_prefix("item")
    total = table.sum(axis=1) / 300**0.5
    table = table.assign(t=1 * (rng.random(200) < expit(total)))
    table["y"] = table.t + 2 * total + rng.normal(size=200)
    assert statistics_of(fit(table, confounders="item*", folds=0.5)) == ["level"]


def test_a_history_has_one_strength(recovery_study):
    strengths = recovery_study.compare(1, 0).confounder_strengths()
    assert strengths.nunique() == 1
    assert 2 < strengths.iloc[0] < np.exp(2)  # the log-odds are 1 or -1
