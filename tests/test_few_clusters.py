"""Arms that are assigned to a few whole clusters."""

import numpy as np
import pandas as pd
import pytest

import dodensity as dd
from dodensity.nuisances.propensity import PROPENSITY
from tests.conftest import effect, fit

pytestmark = pytest.mark.filterwarnings("ignore::dodensity.OverlapWarning")
SHARED = list("abcde")


def trial(seed, n_arms=2):
    """Twenty clusters of 15 rows. Each arm adds 1."""
    rng, g = np.random.default_rng(seed), np.arange(300) % 20
    table = pd.DataFrame(rng.normal(size=(20, 5))[g], columns=SHARED)
    table = table.assign(g=g, t=rng.permutation(np.arange(20) % n_arms)[g])
    noise = 0.5 * rng.normal(size=20)[g] + rng.normal(size=300)
    return table.assign(y=table.t + 0.5 * table.a + noise)


def test_the_estimate_stays_near_a_regression_on_cluster_means():
    gaps = []
    for table in map(trial, range(12)):
        means = table.groupby("g").mean()
        inverse = np.linalg.pinv(np.c_[means[["t", *SHARED]], np.ones(20)])
        error = np.sqrt(0.25 + 1 / 15) * np.linalg.norm(inverse[0])
        found = effect(fit(table, confounders=SHARED, cluster="g"))
        gaps.append((found.value - inverse[0] @ means.y) / error)
    assert np.sqrt(np.mean(np.square(gaps))) < 0.75  # which would make an RMSE 1.25 times as large


@pytest.mark.parametrize("n_arms", [2, 3])
def test_weights_even_out_chance_imbalance(n_arms):
    study = fit(table := trial(0, n_arms), confounders=SHARED, cluster="g", method="ipw")
    sample, X = study._engine.samples()[0], table[SHARED].to_numpy()
    is_own = sample.rows.treatment.arms.codes[:, None] == np.arange(n_arms)
    before, after = (
        np.linalg.norm((weights / weights.sum(0)).T @ X - X.mean(0))
        for weights in (is_own, is_own / sample[PROPENSITY])
    )
    assert after < before


def test_a_column_that_decides_the_arm_is_refused():
    table = trial(0)
    with pytest.raises(dd.InputError, match="too little overlap"):
        fit(table.assign(e=table.t), confounders=SHARED, cluster="g").do(1)
