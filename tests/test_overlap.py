import numpy as np
import pytest
from scipy.special import expit

import dodensity as dd
from tests.conftest import assert_near, confounded, effect, fit


def decided_by_a(slope, seed=0):
    table, rng = confounded(2000, seed), np.random.default_rng([seed, 1])
    table["t"] = 1 * (rng.random(2000) < expit(slope * table.a))
    return table.assign(y=table.t + 4 * expit(2 * table.a) + rng.normal(size=2000))


def test_refuses_and_the_remedy_works():
    study = fit(decided_by_a(12))
    with pytest.raises(dd.InputError, match=r"too little overlap.*'t' = 1.*among='overlap'"):
        study.do(1)
    assert_near(effect(study, among="overlap"), 1)


def test_a_copy_of_the_treatment_is_refused(table):
    with pytest.raises(dd.InputError, match="copy or a consequence of 't'"):
        fit(table.assign(b=table.t)).do(0)


def test_weak_overlap_warns_and_widens():
    with pytest.warns(dd.OverlapWarning, match=r"\d+ of 2,000 rows had a chance below"):
        weak = effect(fit(decided_by_a(4)))
    assert_near(weak, 1)
    assert weak.std_error > 2 * effect(fit(decided_by_a(0.5))).std_error


@pytest.mark.filterwarnings("error")
def test_good_overlap_is_quiet():
    assert fit(decided_by_a(0.5)).do(1).notes == ()
