"""The networks neither depend on PyTorch's global settings nor change them."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import numpy as np
import pytest
import torch
from sklearn.base import clone

from dodensity.models import CNNLSTM, ClassifierMCD, Flow, classifier_mcd
from tests.conftest import fit

NETWORKS = [Flow(max_steps=10), CNNLSTM(components=2, max_steps=10), ClassifierMCD("mlp")]
CUDNN = torch.backends.cudnn


def settings():
    with ThreadPoolExecutor(1) as new_thread:
        return (
            new_thread.submit(torch.get_num_threads).result(),
            torch.get_num_threads(),
            torch.__config__.parallel_info(),
            torch.get_default_dtype(),
            torch.empty(0).device,
            torch.is_grad_enabled(),
            torch.is_inference_mode_enabled(),
            torch.is_autocast_enabled("cpu"),
            torch.get_float32_matmul_precision(),
            torch.backends.mkldnn.enabled,
            CUDNN.enabled,
            CUDNN.allow_tf32,
            torch.backends.cuda.matmul.allow_tf32,
            torch.get_rng_state().numpy().tobytes(),
        )


@contextmanager
def changed(read, write, value):
    before = read()
    write(value)
    try:
        yield
    finally:
        write(before)


@contextmanager
def unusual_settings():
    with (
        torch.random.fork_rng(devices=[]),
        changed(torch.get_default_dtype, torch.set_default_dtype, torch.float64),
        changed(torch.get_num_threads, torch.set_num_threads, 3),
        changed(torch.get_float32_matmul_precision, torch.set_float32_matmul_precision, "medium"),
        changed(lambda: CUDNN.enabled, partial(setattr, CUDNN, "enabled"), False),
        torch.device("meta"),
        torch.no_grad(),
        torch.inference_mode(),
        torch.autocast("cpu"),
        torch.autocast("cuda", enabled=torch.cuda.is_available()),
    ):
        torch.manual_seed(5)
        before = settings()
        yield
        assert settings() == before


@pytest.mark.parametrize("model", NETWORKS, ids=lambda model: type(model).__name__)
def test_a_network_on_its_own(model, table, monkeypatch):
    monkeypatch.setattr(classifier_mcd.model, "_MIN_UNITS", np.inf)
    X, y = table[["a", "b"]][:100], table.y[:100]

    def answers():
        fitted = clone(model).fit(X, y)
        return fitted.cdf(X, y), fitted.logpdf(X, y), fitted.quantile(X, 0.3)

    usual = answers()
    with unusual_settings():
        np.testing.assert_array_equal(answers(), usual)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_folds_in_one_thread_or_side_by_side(table, n_jobs):
    def mean():
        return fit(table, model=NETWORKS[0], folds=3, n_jobs=n_jobs).do(1).mean().value

    usual = mean()
    with unusual_settings():
        assert mean() == usual


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("model", NETWORKS, ids=lambda model: type(model).__name__)
def test_a_gpu_learns_what_the_cpu_does_and_keeps_none_of_it(model, table, monkeypatch):
    monkeypatch.setattr(classifier_mcd.model, "_MIN_UNITS", np.inf)
    X, y = table[["a", "b"]], table.y
    cpu, gpu = (clone(model).set_params(device=name).fit(X, y) for name in ("cpu", "cuda"))
    assert np.abs(gpu.cdf(X, y) - cpu.cdf(X, y)).mean() < 0.01
    assert b"cuda:" not in pickle.dumps(gpu)  # so it opens on a machine without one
