"""scikit-learn's own checks of the models, and the same conventions for the methods it omits."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import dodensity as dd
from dodensity import models

MODELS = [
    models.MCD(),
    models.ClassifierMCD(DecisionTreeClassifier(max_depth=4)),
    models.Flow(hidden_features=(8,), max_steps=5),
    models.Forest(n_estimators=3),
    models.GaussianMixture(max_components=2),
    models.KDE(),
    models.GaussianCopula(),
    models.CNNLSTM(max_steps=5),
]
CANNOT_APPLY = {
    "check_estimators_empty_data_messages": (
        "It wants an X without columns refused, but that asks for the density of y alone."
    ),
}
COLUMNS = ["a", "b", "t"]
every_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)


def test_every_model_is_checked():
    assert {type(model).__name__ for model in MODELS} == set(models.__all__) - {"DensityModel"}


@parametrize_with_checks(MODELS, expected_failed_checks=lambda model: CANNOT_APPLY)
def test_check_estimator(estimator, check):
    check(estimator)


def questions(model, y):
    """Every method that takes X."""
    single = model.marginal(0) if y.ndim == 2 else model
    return [
        lambda X: single.cdf(X, 0.5),
        lambda X: single.quantile(X, 0.3),
        lambda X: model.logpdf(X, y[:1]),
        lambda X: model.score(X, y[:1]),
        model.sample,
        model.mean,
        model.prognostic,
    ]


@every_model
def test_answers_only_for_the_columns_of_the_fit(model, table):
    X, y = table[COLUMNS], table.y.to_numpy()
    if hasattr(model, "marginal"):
        y = np.c_[y, y[::-1]]
    named, bare = clone(model).fit(X, y), clone(model).fit(X.to_numpy(), y)
    assert list(named.feature_names_in_) == COLUMNS and not hasattr(bare, "feature_names_in_")
    wider, backwards = np.c_[table.index, X], X[COLUMNS[::-1]]
    others = [wider, wider.tolist(), pd.DataFrame(wider), wider[:, :2], None, table, X[["a", "b"]]]
    others += [X.rename(columns={"a": "c"}), X[[*COLUMNS, "a"]], dict(X.add_prefix("new "))]
    for ask, ask_bare in zip(questions(named, y), questions(bare, y), strict=True):
        for same in (backwards, dict(backwards), X.to_numpy(), sparse.dok_array(X.to_numpy())):
            np.testing.assert_allclose(ask(same), ask_bare(X.to_numpy()), atol=1e-9)
        for other in others:
            for asked in (ask, ask_bare):
                with pytest.raises(dd.InputError, match="same columns as in the fit"):
                    asked(other)
    with pytest.raises(dd.InputError, match="expecting 0 features"):
        clone(model).fit(None, y).score(X.to_numpy(), y)


@every_model
def test_an_answer_does_not_depend_on_the_other_rows(model, table):
    X, y = table[COLUMNS], table.y
    model = clone(model).fit(X, y)
    np.testing.assert_allclose(model.cdf(X[::-7], y[::-7]), model.cdf(X, y)[::-7], atol=1e-5)


@every_model
def test_a_refit_forgets_the_earlier_one_even_if_it_fails(model, table):
    model = clone(model).fit(table[COLUMNS], table.y > 0).fit(np.c_[table.a], table.y > 0)
    assert model.n_features_in_ == 1 and not hasattr(model, "feature_names_in_")
    with pytest.raises(dd.InputError, match="treatment_columns holds 'c'"):
        model.fit(table[["b"]], table.y, treatment_columns=["c"])
    with pytest.raises(NotFittedError):
        model.mean(table[["b"]])
    with pytest.raises(dd.InputError, match="y is empty"):
        model.fit(np.empty((0, 3)), [])


def test_columns_may_be_text_dates_or_incomplete(table):
    X = pd.DataFrame({"a": table.a.mask(table.index < 20), "t": table.t.map({0: "no", 1: "yes"})})
    X["day"] = pd.date_range("2020", periods=len(X))
    model = models.MCD().fit(X, table.y, treatment_columns=["t"])
    gaps = model.mean(X.assign(t="yes")) - model.mean(X.assign(t="no"))
    assert gaps.mean() == pytest.approx(1, abs=0.35)
    with pytest.raises(dd.InputError, match="'tags' holds a list"):
        model.fit(X.assign(tags=[[1]] * len(X)), table.y)
