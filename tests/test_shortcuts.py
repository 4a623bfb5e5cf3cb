"""What spares a CDF most of rows x cells, against the full calculation."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.signal import savgol_filter
from scipy.special import expit

from dodensity import work
from dodensity.engine import run, sampling
from dodensity.engine.factored import Indicators, Product, summed
from dodensity.estimands import cdf
from dodensity.estimands.shortcuts import Shortcuts
from dodensity.estimands.thinning import BinaryThinning, DoseThinning, dose
from dodensity.inference.skeleton import Skeleton
from dodensity.interventions.bandwidth import local_cubics
from tests import estimand_cases as cases
from tests import oracles
from tests.conftest import FixedNormal, confounded, dosed, fit, outcome_of_kind

pytestmark = pytest.mark.filterwarnings("ignore::dodensity.OverlapWarning")

LEVELS = [0.001, 0.01, 0.2, 0.5, 0.8, 0.99, 0.999]


def copy_of(study):
    """It has forgotten its answers."""
    return pickle.loads(pickle.dumps(study))


def quick_and_full(study, *question):
    """The law with its shortcuts and without, and the shortcuts that it took."""
    taken, choose = [], cdf.shortcuts
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cdf, "shortcuts", lambda *given: taken.append(choose(*given)) or taken[-1])
        quick = copy_of(study).do(*question)
        patch.setattr(cdf, "shortcuts", lambda *given: Shortcuts())
        return quick, copy_of(study).do(*question), taken[0]


def assert_alike(quick, full, errors, levels=LEVELS):
    """Within so many of the full calculation's standard errors, which must hardly change."""
    points = full.quantile(levels).value
    for ask in (lambda law: law.mean(), lambda law: law.cdf(points)):
        ours, exact = ask(quick), ask(full)
        assert np.all(np.abs(ours.value - exact.value) <= errors * exact.std_error + 1e-12)
        np.testing.assert_allclose(ours.std_error, exact.std_error, errors / 5)


@given(st.integers(0, 10_000), st.integers(0, 30))
def test_factored_values_add_up_as_in_a_naive_loop(seed, n):
    rng, values = np.random.default_rng(seed), np.arange(6.0)
    outcomes, left, right = rng.integers(-1, 8, n), rng.random((n, 3)), rng.random((3, 6))
    groups, weights = rng.integers(4, size=n, dtype=np.int16), rng.integers(-1, 3, n) / 2
    naive = np.zeros((4, 6))
    for y, own, group, weight in zip(outcomes, left, groups, weights, strict=True):
        naive[group] += weight * ((y <= values) - own @ right)
    for model in (Product(left, right), left @ right):
        residuals = Indicators(outcomes, values) - model
        for form in (residuals, np.asarray(residuals), 1 * residuals):
            np.testing.assert_allclose(summed(form, groups, weights, 4), naive, atol=1e-12)


@given(st.integers(0, 10_000))
def test_a_skeleton_gives_the_cdfs_of_other_rows(seed):
    rng, y = np.random.default_rng(seed), np.r_[np.linspace(-6, 6, 200), np.inf]
    centres, spreads = rng.uniform(-2, 2, (2000, 1)), rng.uniform(0.7, 1.5, (2000, 1))
    cdfs = 0.8 * stats.norm.cdf(y, centres, spreads) + 0.2 * (y >= 1)
    skeleton, others = Skeleton.of(cdfs[:500], 10_000), cdfs[500:]
    errors = others[:, skeleton.cells] @ skeleton.interpolation - others
    noise = np.sqrt(np.mean(others * (1 - others), axis=0) + 1e-4)
    assert len(skeleton.cells) < 30 and np.all(np.sqrt(np.mean(errors**2, axis=0)) < 0.01 * noise)


def test_laws_that_are_too_narrow_get_no_skeleton():
    y = np.r_[np.linspace(-2, 2, 200), np.inf]
    assert Skeleton.of(stats.norm.cdf(y, np.linspace(-2, 2, 500)[:, None], 0.01), 10_000) is None


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("long-tailed", {}),
        ("censored", {}),
        ("rounded", {"repeats": 2}),
        ("normal", {"model": FixedNormal()}),
        ("normal", {"method": "ipw"}),
    ],
)
def test_a_skeleton_moves_no_answer(kind, options):
    table = confounded(5000)
    table["y"] = outcome_of_kind(kind, table.t + oracles.signal(table), np.random.default_rng(1))
    quick, full, (skeleton, *_) = quick_and_full(fit(table, folds=2, **options), 1)
    assert len(skeleton.cells) < len(full._grid.lasts) / 3
    assert_alike(quick, full, 0.05)


@pytest.mark.parametrize(
    ("change", "options", "errors"),
    [
        (np.exp, {}, 0.05),
        (lambda y: y.round(2), {}, 0.35),  # ties are broken at random
        (lambda y: y.clip(-1, 3), {}, None),
        (lambda y: y, {"model": FixedNormal()}, None),
    ],
)
def test_quantiles_move_outcomes_to_a_dose_as_cdfs_do(change, options, errors):
    study = fit(dosed(5000).assign(y=lambda rows: change(rows.y)), folds=2, **options)
    quick, full, (_, _, mover) = quick_and_full(study, 0.5)
    assert (mover is None) == (errors is None)
    assert_alike(quick, full, errors or 1e-9)


def test_a_skeleton_serves_several_doses():
    study = fit(cases.two_doses(5000), treatment=["t", "u"], folds=2)
    quick, full, (skeleton, *_) = quick_and_full(study, (1, 0))
    assert skeleton is not None
    assert_alike(quick, full, 0.1)


@pytest.fixture(scope="module")
def large():
    """Studies of a dose and of a rare event, in blocks."""
    events, rng = confounded(60_000), np.random.default_rng(2)
    events["y"] = 1 * (rng.random(60_000) < expit(-4 + 0.4 * (events.a + events.t)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(work, "BLOCK_ROWS", 20_000)
        patch.setattr(sampling, "FULL_SAMPLE", 4000)
        return {"dose": fit(dosed(60_000)), "event": fit(events)}


@pytest.mark.parametrize("among", [None, {"t": 1}])
def test_a_rare_event_is_modelled_in_few_rows(large, among):
    quick, full, (_, thinning, _) = quick_and_full(large["event"], 0, among)
    assert isinstance(thinning, BinaryThinning)
    # It adds up to 1% to the variance, which is noise of a tenth of a standard error.
    assert_alike(quick, full, 0.35, [0.5])
    assert quick.effective_size == pytest.approx(full.effective_size)


@pytest.mark.parametrize("t", [-1.5, 0.3])
def test_a_dose_averages_the_model_over_few_rows(large, t):
    quick, full, (_, thinning, _) = quick_and_full(large["dose"], t)
    assert isinstance(thinning, DoseThinning) and thinning.rate < 0.2
    assert_alike(quick, full, 0.35)


def test_the_noise_of_too_few_rows_is_in_the_interval(large, monkeypatch):
    monkeypatch.setattr(dose, "ADDED_VARIANCE", np.inf)
    monkeypatch.setattr(dose, "MIN_DRAWN", 600)
    monkeypatch.setattr(dose, "MIN_RATE", 0)
    monkeypatch.setattr(dose, "_FOR_TAILS", 0)
    monkeypatch.setattr(dose, "_RIDGE", 1e12)  # so that the control takes no noise away
    quick, full, (_, thinning, _) = quick_and_full(large["dose"], 0)
    signal = oracles.signal(dosed(60_000))
    added = signal.var() / (60_000 * thinning.rate)
    found = quick.mean().std_error ** 2 - full.mean().std_error ** 2
    assert found == pytest.approx(added, rel=3.5 * np.sqrt(2 / 600 + 2 / 400))  # rows and groups


def test_a_dose_is_the_same_alone_and_in_any_curve(large, monkeypatch):
    monkeypatch.setattr(run, "_QUESTIONS_PER_PASS", 2)
    alone = copy_of(large["dose"]).do(0.5).mean()
    along = copy_of(large["dose"]).curve([1, 0, 1, -1, 0.5]).mean()
    assert along.value[-1] == alone.value
    assert along.std_error[-1] == pytest.approx(alone.std_error)


@given(st.integers(0, 10_000), st.integers(2, 39))
def test_local_cubics_are_scipys(seed, half):
    curve, window = np.random.default_rng(seed).normal(size=80), 2 * half + 1
    np.testing.assert_allclose(
        local_cubics(curve, window), savgol_filter(curve, window, 3), atol=1e-8
    )
