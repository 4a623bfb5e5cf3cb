"""Shields the networks from the user's PyTorch settings, and restores those afterwards."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from threading import Lock
from typing import Any

import torch
from threadpoolctl import ThreadpoolController

_OPENMP = ThreadpoolController().select(user_api="openmp")


@contextmanager
def own_settings() -> Iterator[None]:
    """Single precision, gradients on, and one thread. It wraps all torch code, and never nests."""
    torch.get_num_threads()  # a thread's first call sets its count, which would undo ours
    with ExitStack() as stack:
        stack.enter_context(_PROCESS)
        stack.enter_context(_one_thread())
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
        for device in ("cpu", "cuda"):
            if torch.is_autocast_enabled(device):
                stack.enter_context(torch.autocast(device, enabled=False))
        if torch.empty(0).device.type != "cpu":  # only then, since it slows every operation
            stack.enter_context(torch.device("cpu"))
        yield


@contextmanager
def _one_thread() -> Iterator[None]:
    """Small networks gain nothing from more threads, and one makes their sums reproducible."""
    with _OPENMP.limit(limits=1):  # which gives back any limit that this thread was under
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(_PROCESS.n_threads)


def _shared_thread_count() -> int:
    """The thread count that new threads get. This thread may be under a limit of its own."""
    with _OPENMP.limit(limits=1):
        torch.init_num_threads()
        return torch.get_num_threads()


class _ProcessSettings:
    """Settings that all threads share. The first fold to start sets them; the last resets them."""

    def __init__(self) -> None:
        # Until a count is set, torch takes each thread's from OpenMP, which may be under a limit.
        with ThreadPoolExecutor(1) as new_thread:
            new_thread.submit(lambda: torch.set_num_threads(torch.get_num_threads())).result()
        self.n_threads = 1  # the user's
        self._lock, self._n_running, self._undo = Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._n_running:
                self.n_threads = _shared_thread_count()
                self._set_defaults()
            self._n_running += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._n_running -= 1
            if not self._n_running:
                self._undo.close()

    def _set_defaults(self) -> None:
        self._undo.callback(torch.set_default_dtype, torch.get_default_dtype())
        torch.set_default_dtype(torch.float32)
        backends: Any = torch.backends  # whose settings its annotations leave out
        onednn, cuda, cudnn = backends.mkldnn, backends.cuda, backends.cudnn
        for library in (onednn, cudnn):
            if not library.enabled:
                self._set(library, "enabled", True)
        for operation in (onednn.matmul, onednn.rnn, cuda.matmul, cudnn.rnn):
            if operation.fp32_precision in ("bf16", "tf32"):
                self._set(operation, "fp32_precision", "ieee")

    def _set(self, owner: Any, name: str, value: Any) -> None:
        self._undo.callback(setattr, owner, name, getattr(owner, name))
        setattr(owner, name, value)


_PROCESS = _ProcessSettings()
