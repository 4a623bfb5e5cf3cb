"""Pieces of work that stay on the workers of a Dask cluster.

Nothing is scattered. Every item is the result of a task, which the scheduler can run again if
the worker that held it is lost.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, Self

import cloudpickle
import dask
import numpy as np
import pandas as pd
from distributed import Client, Future, as_completed, default_client

from dodensity.arrays import Array, chunks
from dodensity.cluster.allocator import reusing_memory
from dodensity.errors import InputError
from dodensity.progress import progress_bar
from dodensity.threads import parallel_map
from dodensity.work import Work, added, block_bounds

_FAN_IN = 8
_MAX_BUNDLE, _TASKS_PER_THREAD = 8, 8  # with fewer tasks, workers would wait for each other
_CONNECT_SECONDS = 10


def connect(scheduler: Any) -> Client | None:
    """A client for an address or a cluster. For None, the one that is running, if any."""
    if scheduler is None:
        try:
            return default_client()
        except ValueError:
            return None
    if isinstance(scheduler, Client):
        return scheduler
    try:
        return Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, TypeError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler!r}: {error}. Give the address that "
            "`dask scheduler` prints, such as tcp://host:8786."
        ) from None


@dataclass(frozen=True, kw_only=True)
class RemoteWork(Work):
    """`Work` whose `items` are Dask futures, each of a bundle of consecutive items.

    A task costs the scheduler more than most steps cost on one block.
    """

    client: Client

    def holding(self, items: Iterable[Any]) -> Self:
        return replace(self, items=list(map(self._sent, self._bundled(list(items)))))

    def holding_blocks(self, partitions: list[Any], names: pd.Index) -> Self:
        """The rows of delayed frames, cut into blocks and indexed by their position."""
        futures = self.client.compute(partitions)
        described = [self._submit(_length_and_types, future) for future in futures]
        sizes, types = zip(*self.client.gather(self._finished(described, "Reading")), strict=True)
        ends, bundles = np.cumsum([0, *sizes]).tolist(), []
        join = self._sent(partial(_blocks, names, _shared_categories(types)))
        for bounds in self._bundled(block_bounds(ends[-1])):
            start, stop = bounds[0][0], bounds[-1][1]
            own = [k for k in range(len(futures)) if ends[k] < stop and ends[k + 1] > start] or [0]
            frames = (futures[k] for k in own)
            bundles.append(self._submit(_call, join, np.array(bounds), ends[own[0]], *frames))
        return replace(self, items=bundles)

    def map(self, function: Callable[[Any], Any], doing: str = "") -> Self:
        return replace(self, items=self._finished(self._applied(list, function), doing))

    def total(self, function: Callable[[Any], Any], doing: str = "") -> Any:
        sums = watched = self._applied(added, function)
        while len(sums) > 1:
            sums = self._summed(sums)
        self._finished(watched, doing)
        return sums[0].result()

    @property
    def is_busy(self) -> bool:
        return True

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles as local `Work` with the items themselves, so a study outlives the cluster."""
        return Work, (list(self._gathered()), self.n_jobs, self.progress)

    def _results(self, function: Callable[[Any], Any], doing: str) -> Iterator[Any]:
        return self.map(function, doing)._gathered()

    def _gathered(self) -> Iterator[Any]:
        return chain.from_iterable(self.client.gather(self.items))

    def _applied(
        self, combine: Callable[[Iterable[Any]], Any], function: Callable[[Any], Any]
    ) -> list[Future]:
        """For each bundle, the function's results on its items, combined."""
        shared = self._sent(partial(_on_bundle, combine, function))
        return [self._submit(_call, shared, bundle) for bundle in self.items]

    def _bundled(self, items: list[Any]) -> list[list[Any]]:
        n_threads = max(sum(self.client.nthreads().values()), 1)
        size = int(np.clip(len(items) // (_TASKS_PER_THREAD * n_threads), 1, _MAX_BUNDLE))
        return [items[part] for part in chunks(len(items), size)]

    def _summed(self, futures: list[Future]) -> list[Future]:
        starts = range(0, len(futures), _FAN_IN)
        return [self._submit(added, futures[k : k + _FAN_IN]) for k in starts]

    def _finished(self, futures: list[Future], doing: str) -> list[Future]:
        with progress_bar(doing, len(futures), self.progress and bool(doing)) as advance:
            for future in as_completed(futures, loop=self.client.loop):
                if future.status == "error":
                    future.result()
                advance()
        return futures

    def _sent(self, item: Any) -> Future:
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
            return self._submit(cloudpickle.loads, cloudpickle.dumps(item))

    def _submit(self, function: Callable[..., Any], *arguments: Any) -> Future:
        if self.client.status == "closed":
            raise InputError(
                "The Dask client that held this study's rows is closed. Ask while it is open, or "
                "fit again."
            )
        return self.client.submit(function, *arguments, pure=False)


def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    """Calls a function on a worker, under the same limits on threads as locally."""
    with reusing_memory():
        (result,) = parallel_map(lambda own: function(*own), [arguments], 1)
    return result


def _on_bundle(
    combine: Callable[[Iterable[Any]], Any], function: Callable[[Any], Any], bundle: list[Any]
) -> Any:
    return combine(map(function, bundle))


def _length_and_types(frame: pd.DataFrame) -> tuple[int, list[Any]]:
    return len(frame), list(frame.dtypes)


def _shared_categories(types: Sequence[list[Any]]) -> dict[int, pd.CategoricalDtype]:
    """One dtype for each column whose categories differ between partitions.

    Without it, joining the partitions would turn the categories into plain values.
    """
    shared = {}
    for j, own in enumerate(zip(*types, strict=True)):
        if all(isinstance(kind, pd.CategoricalDtype) for kind in own) and len(set(own)) > 1:
            levels = pd.Index([level for kind in own for level in kind.categories]).unique()
            is_ordered = own[0].ordered
            shared[j] = (
                pd.CategoricalDtype(levels, True) if is_ordered else pd.Categorical(levels).dtype
            )
    return shared


def _blocks(
    names: pd.Index, types: dict[int, Any], bounds: Array, first: int, *frames: Any
) -> list[pd.DataFrame]:
    return [_block(names, types, start, stop, first, *frames) for start, stop in bounds.tolist()]


def _block(
    names: pd.Index, types: dict[int, Any], start: int, stop: int, first: int, *frames: Any
) -> pd.DataFrame:
    """The rows from `start` to `stop`, of consecutive partitions that begin at row `first`."""
    pieces: list[pd.DataFrame] = []
    for frame in frames:
        piece = frame.iloc[max(start - first, 0) : max(stop - first, 0)]
        if len(piece) or start == stop:
            pieces.append(piece.set_axis(range(len(names)), axis=1).astype(types))
        first += len(frame)
    block = pd.concat(pieces, ignore_index=True).set_axis(names, axis=1)
    block.index = pd.RangeIndex(start, stop)
    return block
