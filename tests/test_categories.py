"""Categories whose levels have few rows each, without clusters."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from dodensity.nuisances.levels.effects import slopes_differ
from tests.conftest import assert_binomial, effect, fit
from tests.test_sites import assert_as_within, sites

pytestmark = pytest.mark.filterwarnings("ignore::dodensity.OverlapWarning")


def is_summarised(study):
    return bool(study._engine.rows.encoder.summarised)


@pytest.mark.parametrize(("size", "n"), [(5, 1000), (12, 600)])
def test_small_levels_are_compared_within(size, n):
    table = sites(size, n)
    assert_as_within(effect(fit(table, confounders=["a", "site"])), table, widest=2)


@pytest.mark.parametrize(("size", "n"), [(30, 300), (100, 2000), (2, 100)])
def test_few_levels_large_levels_and_pairs_keep_their_indicators(size, n):
    assert not is_summarised(fit(sites(size, n), confounders=["a", "site"], folds=0.5))


def test_a_rare_arm_is_not_refused_for_the_levels_that_lack_it():
    table = sites(8, 480)
    t = 1 * (np.random.default_rng(1).random(480) < 0.1)
    study = fit(table.assign(t=t, y=table.y - table.t + t), confounders=["a", "site"])
    assert not is_summarised(study) and np.isfinite(effect(study).std_error)


def test_effects_that_differ_by_level_are_learnt():
    rng, site = np.random.default_rng(0), np.arange(1200) % 30
    level, gain = rng.normal(size=(2, 30))[:, site]
    t = 1 * (rng.random(1200) < expit(level))
    table = pd.DataFrame({"site": [f"s{k}" for k in site], "t": t})
    table["y"] = gain * t + level + rng.normal(size=1200)
    study = fit(table, confounders=["site"])
    means = table.groupby(["site", "t"]).y.mean().unstack()
    plain = (means[1] - means[0])[table.site].to_numpy()
    assert is_summarised(study)
    assert np.std(study.cate(table, 1, 0) - gain) < 1.25 * np.nanstd(plain - gain)


def test_the_test_for_slopes_keeps_its_level():
    rng, rejections = np.random.default_rng(0), 0
    for _ in range(400):
        site, level = rng.integers(60, size=600), rng.normal(size=60)
        t = 1.0 * (rng.random(600) < expit(level[site]))
        y = t + 2 * level[site] + rng.normal(size=600)
        rejections += slopes_differ(site, np.ones(600), t, y) < 0.1
    assert_binomial(rejections, 400, 0.1)
