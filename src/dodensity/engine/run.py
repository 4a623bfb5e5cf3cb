"""The engine: it fits the nuisances that a question lacks, plans, scores every row and finishes."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from dodensity.arrays import Array, chunks
from dodensity.data.rows import Rows
from dodensity.engine.cache import Cache
from dodensity.engine.chunk import Chunk, HeldOut, Sample
from dodensity.engine.cross_fit import CrossFit, with_needs
from dodensity.engine.estimand import Estimand, Subgroup
from dodensity.engine.folds import Folds
from dodensity.engine.nuisance import Nuisance
from dodensity.engine.partition import Partition, Step
from dodensity.engine.sampling import Drawn
from dodensity.engine.settings import Settings
from dodensity.engine.sums import Groups, Terms, group_sums, means_of
from dodensity.inference.multipliers import Multipliers
from dodensity.threads import parallel_map, single_threaded
from dodensity.work import Work, added

_THREADED_ROWS = 16_384  # the most in a chunk, where there are no blocks to share among threads
_QUESTIONS_PER_PASS = 20  # with more, the sums of a block would take more memory than its rows


class Engine:
    """A study's rows, wherever they are held, and everything that has been fitted on them.

    Each repeat of the cross-fitting is a partition with its own folds. All share one grouping of
    the rows, so their scores are averaged by adding their group sums.
    """

    def __init__(
        self,
        rows: Rows,
        drawn: Drawn | None,
        folds: Sequence[Folds],
        groups: Groups,
        settings: Settings,
        workers: Work,
        notes: Sequence[str],
    ) -> None:
        self.rows, self.settings, self.notes = rows, settings, tuple(notes)
        self.n_jobs, self.cache = workers.n_jobs, Cache()
        self._multipliers = Multipliers((settings.seed, 1), groups.count)
        self._fitted: list[Nuisance] = []
        samples = (Chunk(rows, HeldOut.empty(own.of_row, own.count, groups)) for own in folds)
        self._partitions = [Partition.of(sample, drawn, workers) for sample in samples]

    def fit(self, nuisances: Iterable[Nuisance]) -> None:
        """Cross-fits those that are still missing, and predicts them for every row."""
        with self.cache.lock("nuisances"):
            if not (missing := [n for n in with_needs(nuisances) if n not in self._fitted]):
                return
            notes: list[str] = []
            for repeat, own in enumerate(self._partitions):
                fitted, held_out = CrossFit.fit(
                    missing, own.sample, self.settings, repeat, own.blocks
                )
                self._partitions[repeat], notes = own.after(fitted, held_out), notes or fitted.notes
            self.notes += tuple(notes)
            self._fitted += missing

    def revise(self, read: Callable[[Chunk], Any], fit: Callable[[list[Any]], Step]) -> None:
        """Changes the predictions by a step that is fitted to what is `read` from all rows."""
        self._partitions = [own.after(fit(own.collect(read))) for own in self._partitions]

    def ask[Result](self, estimand: Estimand[Result], keep: bool = True) -> Result:
        """The answer from every row. One that will not be asked for again need not be kept."""
        self.fit(estimand.nuisances)
        answer = partial(self._answer, estimand, self._spare_threads)
        return self.cache.get(estimand, answer) if keep else answer()

    def ask_each[Result](self, estimands: Sequence[Estimand[Result]], doing: str) -> list[Result]:
        """Threads work on rows for one or two questions, and on questions for more.

        A large table's blocks are costly to open, so each pass over them serves many questions.
        """
        self.fit(nuisance for estimand in estimands for nuisance in estimand.nuisances)
        if self._partitions[0].placement is not None:
            return self._ask_together(estimands, doing)
        blocks, is_many = self._partitions[0].blocks, len(estimands) > 2
        by_question = is_many and not blocks.is_busy
        outer, inner = (self.n_jobs, 1) if by_question else (1, self._spare_threads)
        return Work(list(estimands), outer, blocks.progress and is_many).collect(
            lambda own: self.cache.get(own, partial(self._answer, own, inner)), doing
        )

    def samples(
        self, population: Subgroup | None = None, outcome: int | None = None
    ) -> list[Sample]:
        """For each repeat, rows at hand that stand for a population; by default for everyone."""
        return [self._sample(k, population).marginal(outcome) for k in range(len(self._partitions))]

    def collect(self, function: Callable[[Chunk], Any]) -> list[Any]:
        """A function of stretches that hold all rows in order, as the first repeat predicts them.

        It may run on another machine, so it must not refer to the engine or to a sample.
        """
        return self._partitions[0].collect(function)

    @property
    def _spare_threads(self) -> int | None:
        """For work within a block."""
        return 1 if self._partitions[0].blocks.is_busy else self.n_jobs

    def _sample(self, repeat: int, population: Subgroup | None) -> Sample:
        partition = self._partitions[repeat]
        chunk = partition.sample
        if population is not None:
            key = ("sample", population, repeat, len(partition.steps))
            chunk = self.cache.get(key, partial(partition.sample_of, population))
        return Sample(
            chunk.rows,
            chunk.held_out,
            _shared=chunk._shared,
            settings=self.settings,
            notes=self.notes,
            _everyone=partition.sample,
            _cache=self.cache,
            _repeat=repeat,
        )

    def _ask_together[Result](
        self, estimands: Sequence[Estimand[Result]], doing: str
    ) -> list[Result]:
        new = [own for own in dict.fromkeys(estimands) if own not in self.cache]
        with single_threaded():
            for batch in (new[part] for part in chunks(len(new), _QUESTIONS_PER_PASS)):
                answers = self._answers(batch, self._spare_threads, doing)
                for own, answer in zip(batch, answers, strict=True):
                    self.cache.put(own, answer)
        return list(map(self.ask, estimands))

    def _answer[Result](self, estimand: Estimand[Result], n_jobs: int | None) -> Result:
        return self._answers([estimand], n_jobs, "")[0]

    def _answers[Result](
        self, estimands: Sequence[Estimand[Result]], n_jobs: int | None, doing: str
    ) -> list[Result]:
        """From one pass over the rows for each repeat. Each is as if it had been asked alone."""
        samples = [self.samples(own.population, own.outcome) for own in estimands]
        plans = list(
            parallel_map(
                lambda k: list(map(estimands[k].plan, samples[k])),
                range(len(estimands)),
                self.n_jobs,
            )
        )
        doing = doing if len(estimands) > 2 else plans[0][0].doing
        is_whole = self._partitions[0].placement is None

        def sums_of(repeat: int) -> dict[int, Terms]:
            scores = [
                partial(
                    _scored,
                    own[repeat].score,
                    own[repeat].chunk_rows,
                    asked.outcome,
                    n_jobs,
                    is_whole,
                )
                for own, asked in zip(plans, estimands, strict=True)
            ]
            return self._partitions[repeat].total(partial(_each, scores), doing)

        n_repeats = len(self._partitions)
        sums = added(map(sums_of, range(n_repeats)))
        return [
            own[0].finish(means_of(sums[k], self._multipliers, n_repeats))
            for k, own in enumerate(plans)
        ]


def _each(scores: Sequence[Callable[[Chunk], Terms]], block: Chunk) -> dict[int, Terms]:
    return {k: score(block) for k, score in enumerate(scores)}


def _scored(
    score: Callable[[Chunk], Terms],
    most: int,
    outcome: int | None,
    n_jobs: int | None,
    is_whole_table: bool,
    block: Chunk,
) -> Terms:
    """The group sums of one block. Rows x values is never held for more than `most` rows."""
    block = block.marginal(outcome)

    def sums(index: Array | None) -> Terms:
        chunk = block if index is None else block.take(index)
        return group_sums(score(chunk), chunk.held_out.groups)

    most = min(most, _THREADED_ROWS) if is_whole_table else most
    if len(block) <= most:
        return sums(None)
    # In order of fold, so that a chunk calls few of the models.
    order = np.argsort(block.folds.astype(np.int16), kind="stable")
    return added(parallel_map(sums, np.array_split(order, -(-len(order) // most)), n_jobs))
