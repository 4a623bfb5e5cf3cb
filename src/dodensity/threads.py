"""Parallelism at one level only: over folds, and never inside the linear algebra."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401  (its BLAS must be loaded before the controller looks for it)
from joblib import Parallel, delayed
from threadpoolctl import ThreadpoolController


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


def single_threaded() -> AbstractContextManager[Any]:
    """Holds BLAS to one thread, which also keeps its sums in one order."""
    return _controller().limit(limits=1, user_api="blas")


def parallel_map[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None
) -> Iterator[Result]:
    """Results in the order of `items`, whatever the number of workers."""
    items = list(items)
    n_jobs = 1 if len(items) == 1 else n_jobs  # starting threads takes longer than a small task
    workers = Parallel(-1 if n_jobs is None else n_jobs, require="sharedmem", return_as="generator")

    def work(item: Item) -> Result:
        # OpenMP's limit belongs to each thread. A user's learner would take every core in each.
        with _controller().limit(limits=1, user_api="openmp"):
            return function(item)

    with single_threaded():
        yield from workers(delayed(work)(item) for item in items)
