"""Rows that repeat others, by a mistake or by chance."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dodensity as dd
from dodensity.data.copies import without_copies
from dodensity.work import Work
from tests.conftest import confounded, figures, fit


def n_copies(table):
    return without_copies(Work([table.reset_index(drop=True)]))[1]


@pytest.mark.parametrize("kind", ["stacked", "joined", "binary"])
def test_copies_give_the_answer_of_one(table, kind):
    table = table.assign(y=table.y > 0) if kind == "binary" else table
    times = 5 if kind == "stacked" else np.random.default_rng(0).geometric(0.4, len(table))
    with pytest.warns(dd.DataWarning, match="repeat an earlier row.*cluster="):
        study = fit(table.loc[table.index.repeat(times)])
    assert study.n_rows == len(table)
    np.testing.assert_array_equal(figures(study), figures(fit(table)))


def test_a_resample_gives_the_answer_of_its_distinct_rows(table, small_limits):
    table = table.assign(y=table.y.mask(table.index < 50)).sample(
        9000, replace=True, random_state=0
    )
    with pytest.warns(dd.DataWarning):
        repeated, once = fit(table), fit(table.drop_duplicates())
    np.testing.assert_array_equal(figures(repeated), figures(once))
    assert repeated.notes[0].startswith("50 of 9,000 rows have no 'y'")


def test_clusters_keep_their_rows(table):
    with warnings.catch_warnings(action="error", category=dd.DataWarning):
        study = fit(pd.concat([table.reset_index()] * 3), cluster="index")
    assert study.n_rows == 3 * len(table)


def test_rows_that_agreed_by_chance_keep_their_share():
    table = confounded(2000).assign(a=lambda d: d.a > 0, b=lambda d: d.b.round())
    table["y"] = table.y.clip(0)
    assert n_copies(table) == 0 and n_copies(pd.concat([table] * 3)) == 4000
    resampled = table.sample(6000, replace=True, random_state=0).reset_index(drop=True)
    (left,) = without_copies(Work([resampled]))[0].items
    assert len(left) < 2100
    assert (left.y == 0).mean() == pytest.approx((table.y == 0).mean(), abs=0.03)


def test_a_join_that_repeats_one_arm_leaves_its_outcomes_as_they_were():
    table = confounded(3000).assign(a=lambda d: d.a > 0, b=lambda d: d.b.round())
    table["y"] = table.y.clip(0)
    joined = pd.concat([table, table[table.t == 1], table[table.t == 1]], ignore_index=True)
    (left,) = without_copies(Work([joined]))[0].items
    pd.testing.assert_frame_equal(left, table)


def test_rows_of_zeros_and_rows_of_a_village_are_no_copies():
    table, rng = confounded(2000), np.random.default_rng(1)
    assert n_copies(table.mask(table.b > 0.5, 0)) == 0
    villages = table.loc[table.index // 10]
    assert n_copies(villages.assign(y=rng.random(2000) < 0.02)) == 0


@given(st.integers(0, 10_000), st.integers(0, 5), st.integers(0, 3), st.integers(50, 3000))
def test_rows_that_agree_by_chance_are_kept(seed, n_columns, decimals, n):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({k: rng.integers(rng.integers(2, 30), size=n) for k in range(n_columns)})
    table["t"] = rng.random(n) < 0.2
    table["y"] = (table.sum(axis=1).astype(float) / 10 + rng.normal(size=n)).round(decimals).clip(0)
    assert n_copies(table) == 0
