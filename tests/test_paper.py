"""The published methods, each against something independent."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lightgbm import LGBMClassifier
from scipy import stats
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import dodensity as dd
from dodensity import extras
from dodensity.cli import main
from dodensity.models import ClassifierMCD, catalogue
from dodensity.models.classifier_mcd.pairs import Pool, make_pairs
from tests import oracles
from tests.conftest import FixedNormal, assert_near, confounded, fit

QUADRATIC = make_pipeline(PolynomialFeatures(), LogisticRegression(alpha=0.01))


def linear(n, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 2))
    return X, X[:, 0] + rng.normal(size=n)


def gap_to_truth(model):
    X, y = linear(2000, seed=1)
    return stats.norm(X[:, 0]).logpdf(y).mean() - model.score(X, y)


@pytest.mark.parametrize("options", [{}, {"ratio": 0.5}, {"pairs": "split"}])
def test_the_right_classifier_gives_the_true_density(options):
    assert gap_to_truth(ClassifierMCD(QUADRATIC, **options).fit(*linear(3000))) < 0.02


@pytest.mark.parametrize(
    "classifier",
    [
        "mlp",
        "catboost",
        HistGradientBoostingClassifier(early_stopping=True),
        LogisticRegression(),
        LGBMClassifier(early_stopping_rounds=20, num_leaves=8, verbose=-1, n_jobs=1),
        MLPClassifier((16,), learning_rate_init=0.02, early_stopping=True, n_iter_no_change=3),
        CalibratedClassifierCV(KNeighborsClassifier(150), cv=2),
    ],
    ids=lambda classifier: str(classifier)[:12],
)
def test_other_classifiers_learn_most_of_the_dependence(classifier):
    model = ClassifierMCD(classifier).fit(*linear(500))
    assert gap_to_truth(model) < 0.25  # ignoring X would cost 0.35
    assert bool(model.best_params_) == isinstance(classifier, str)


@given(st.integers(40, 200), st.sampled_from(["all", "split"]), st.floats(0.05, 0.8))
def test_pairs(n, pairing, ratio):
    rows = np.arange(n, dtype=np.float32)
    pool = Pool(rows[:, None], rows, np.ones(n), np.arange(n) % 2)
    pairs = make_pairs(pool, pairing, ratio, np.random.default_rng(n))
    z, y = pairs.features.T
    assert ((z == y) == pairs.labels).all()
    assert (z % 2 == pairs.parts).all() and (y % 2 == pairs.parts).all()
    assert pairs.labels.mean() == pytest.approx(ratio, abs=0.04)
    assert sorted(z if pairing == "split" else z[z == y]) == list(rows)


class Spy(ClassifierMixin, BaseEstimator):
    def __init__(self, early_stopping=True):
        self.early_stopping = early_stopping

    def fit(self, X, y, X_val=None, y_val=None, sample_weight_val=None):
        self.seen_, self.labels_, self.held_ = X, y, X_val
        return self

    def predict_proba(self, X):
        return 0.5 + np.outer(np.tanh(X[:, -1] * X[:, -2]), [-0.01, 0.01])


def test_validation_keeps_units_apart_and_unpaired_data_feed_the_mismatches():
    X, y = linear(300)
    X[:, 1] = groups = np.arange(300) // 5
    model = ClassifierMCD(Spy()).fit(X, y, groups=groups)
    spy = model.model_.continuous.model.odds.classifier
    assert not any(set(a) & set(b) for a, b in zip(spy.seen_.T, spy.held_.T, strict=True))

    model = ClassifierMCD(Spy(False)).fit(X, y, unpaired_X=X + 0.1, unpaired_y=y[:100] + 0.1)
    spy = model.model_.continuous.model.odds.classifier
    true, false = spy.seen_[spy.labels_ == 1], spy.seen_[spy.labels_ == 0]
    assert (len(true), len(set(false[:, 0]))) == (300, 600) and len(set(false[:, -1])) > 380


def test_algorithm_1_equals_a_naive_loop():
    table = confounded(503)
    study = fit(table, model=FixedNormal(), method="plugin", folds=0.8)
    (averaged,) = study._engine.samples()[0].by_fold()
    assert len(averaged) == 503 - int(0.8 * 503)
    naive = [np.mean([stats.norm.cdf(y, table.a[j], 1.5) for j in averaged]) for y in (-1, 0, 2)]
    np.testing.assert_allclose(study.do(1).cdf([-1, 0, 2]).value, naive, atol=1e-4)


@pytest.mark.parametrize("model", [None, FixedNormal(0.0)], ids=["default", "wrong model"])
def test_functionals_equal_their_closed_forms(model):
    table = confounded(4000)
    law = fit(table.assign(y=table.y * 0.5), model=model).do(1)
    truth, outcomes = stats.norm(0.5, 0.75), 0.5 * oracles.around(1 + oracles.signal(table))
    errors = oracles.LawErrors(oracles.arm_weights(table), outcomes, blind=model is not None)
    # The integral of h(p) has the influence function h'(p(Y)).
    assert_near(law.entropy(), truth.entropy(), errors.of(truth.logpdf))
    square = law.functional(np.square, lambda p: 2 * p)
    assert_near(square, 1 / (2 * np.sqrt(np.pi) * 0.75), 2 * errors.of(truth.pdf))
    assert law.functional(lambda p: p, lambda p: 1).value == pytest.approx(1)
    assert law.entropy().std_error < 0.03
    with pytest.raises(dd.InputError, match="finite"):
        law.functional(lambda p: p * np.inf, np.log)


def test_entropy_of_a_binary_outcome():
    table = confounded(3000)
    law = fit(table.assign(y=table.y > 2)).do(1)
    truth = stats.bernoulli(stats.norm(1, 1.5).sf(2))
    outcomes = 1 * (oracles.around(1 + oracles.signal(table)) > 2)
    errors = oracles.LawErrors(oracles.arm_weights(table), outcomes)
    assert_near(law.entropy(), truth.entropy(), errors.of(truth.logpmf))


def test_auto_says_what_it_picked(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(catalogue, "is_installed", lambda extra: False)
    study = fit(confounded(), model="auto")
    assert (study.model, len(study.model_scores)) == ("MCD", 5)
    confounded().to_csv(tmp_path / "t.csv")
    arguments = ["--outcome=y", "--treatment=t", "--confounders=a,b", "--model=AUTO"]
    assert main(["estimate", str(tmp_path / "t.csv"), *arguments]) == 0
    assert "Picked MCD" in capsys.readouterr().out

    useless = (lambda: ClassifierMCD(Spy(False)), None)
    monkeypatch.setitem(catalogue.MODELS, "MCD", useless)
    study = fit(confounded(), model="auto")
    assert "MCD" != study.model == study.model_scores.idxmax()


def test_a_missing_extra_gives_the_command(monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda package: None)
    with pytest.raises(dd.InputError, match=r'pip install "dodensity\[catboost\]"'):
        fit(confounded(), model="mcd:catboost")
    with pytest.raises(ImportError, match=r'pip install "dodensity\[torch\]"'):
        dd.models.Flow().fit(*linear(100))
    with pytest.raises(dd.InputError, match="'Forest'"):
        fit(confounded(), model="forrest")


def test_torch_results_depend_on_neither_threads_nor_the_global_seed():
    import torch

    state, options = torch.get_rng_state(), {"model": dd.models.Flow(max_steps=30), "folds": 2}
    one, two = (fit(confounded(), n_jobs=n, **options).do(1).mean().value for n in (1, 2))
    assert one == two and torch.equal(state, torch.get_rng_state())


def test_overlay(study):
    from matplotlib.figure import Figure

    naive = fit(confounded(), confounders=[]).do(1)
    ax = dd.plots.plot_overlay(
        {"$ours": study.do(1)}, truth=expit, observational=naive, ax=Figure().subplots()
    )
    assert [text.get_text() for text in ax.get_legend().texts] == ["True", "Observational", "$ours"]
