"""A pickled result holds answers, and none of the study's rows."""

import pickle

import cloudpickle
import numpy as np
import pandas as pd
import pytest

import dodensity as dd
from tests.conftest import confounded, dosed, fit

NEW_ROWS = {"a": [0.1, -1.0], "b": [0.5, 2.0]}


def n_cells_in(result, table):
    stored = cloudpickle.dumps(result)
    words = [np.frombuffer(stored, np.uint64, (len(stored) - k) // 8, k) for k in range(8)]
    cells = pd.Series(table.select_dtypes(float).to_numpy().ravel().view(np.uint64))
    return cells.isin(np.concatenate([own[pd.Series(own).isin(cells)] for own in words])).sum()


def restored(result):
    return pickle.loads(pickle.dumps(result))


def test_results_of_arms(study, table):
    versus = study.compare(1, 0)
    results = [versus, versus.treated, versus.treated.quantile(0.5), versus.sensitivity(1.5)]
    results += [versus.harmed(), versus.test("equal"), versus.breakdown(), versus.distance("l2")]
    results += [study.decompose(1, 0), study.diagnostics(), study.conditional(NEW_ROWS, 1)]
    for result in results:
        assert n_cells_in(result, table) <= 6  # the lowest and highest outcomes of the folds
        assert repr(restored(result)) == repr(result)
    assert n_cells_in(study, table) == 3 * len(table)


def test_results_of_a_dose_and_of_rounded_outcomes():
    table = dosed(600).assign(y=lambda d: d.y.round(4))
    study = fit(table)
    curve, laws = study.curve([0, 1]), study.conditional(NEW_ROWS, [0.0, 0.5])
    for result in (curve, study.compare(1, 0), laws):
        assert n_cells_in(result, table) < 30  # a few edges of cells fall on an outcome
    np.testing.assert_array_equal(restored(laws).quantile(0.3), laws.quantile(0.3))
    np.testing.assert_array_equal(restored(laws).logpdf(0.3), laws.logpdf(0.3))
    assert restored(curve).quantile(0.3).value.tolist() == curve.quantile(0.3).value.tolist()
    with pytest.raises(dd.InputError, match="region needs the study's rows"):
        restored(laws).region()


def test_results_of_several_outcomes():
    table = confounded().assign(z=lambda d: d.y[::-1].to_numpy() + d.a)
    study = fit(table, outcome=["y", "z"])
    versus = study.compare(1, 0)
    for result in (versus, versus.treated, study.conditional(NEW_ROWS, 1)):
        assert n_cells_in(result, table) <= 12
        assert repr(restored(result)) == repr(result)
    with pytest.raises(dd.InputError, match="needs the study's rows"):
        restored(versus).treated.covariance()


def test_what_cannot_do_without_rows_is_not_pickled(study, table):
    results = [study.conditional(None, 1), study.conditional(NEW_ROWS, 1).region()]
    for result in (*results, fit(table, model="KDE").conditional(NEW_ROWS, 1)):
        with pytest.raises(dd.InputError, match="cannot be pickled"):
            cloudpickle.dumps(result)
