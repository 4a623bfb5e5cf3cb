"""What doses need: how likely each is given the confounders, and each outcome's rank."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.special import ndtr

from dodensity.arrays import Array
from dodensity.data.rows import Rows
from dodensity.engine.chunk import Chunk
from dodensity.engine.nuisance import Calibration, Nuisance, Training
from dodensity.engine.settings import Settings
from dodensity.errors import InputError
from dodensity.models import MCD
from dodensity.models.seeding import fit_density
from dodensity.nuisances.classifier import Classifier
from dodensity.nuisances.known import is_known
from dodensity.nuisances.outcome import OUTCOME, marginal_models, prognostic_design, training_set

_MODEL_BINS = 16
_CLASSIFIER_BINS = 8  # a classifier shares nothing between bins, so it gets fewer
_ROWS_PER_BIN = 12


@dataclass(frozen=True)
class DoseBins:
    """They assume nothing of the dose's law, and a heap on a round number is just a full bin."""

    tops: Array  # the largest dose in each bin but the last
    centres: Array

    @classmethod
    def of(cls, doses: Array, learner: Any) -> Self:
        most = _MODEL_BINS if hasattr(learner, "cdf") else _CLASSIFIER_BINS
        count = int(np.clip(len(doses) // _ROWS_PER_BIN, 2, most))
        # Finer towards the tails, where the ratio changes fastest, but not so far as to be noisy.
        levels = ndtr(np.linspace(-2.0, 2.0, count + 1))[1:-1]
        tops = np.unique(np.quantile(doses, levels, method="lower"))
        tops = tops[tops < doses.max()]
        bins = np.searchsorted(tops, doses)
        return cls(tops, np.bincount(bins, doses) / np.bincount(bins))

    def interpolate(self, by_bin: Array, doses: Array | float) -> Array:
        """Each row's positive values (rows x bins) at one dose, or at a dose of its own."""
        position = np.interp(doses, self.centres, np.arange(len(self.centres)))
        rows = np.arange(len(by_bin)) if np.ndim(doses) else slice(None)
        left = np.floor(position).astype(int)
        first, second = by_bin[rows, left], by_bin[rows, np.ceil(position).astype(int)]
        return first * (second / first) ** np.float32(position - left)


@dataclass(frozen=True)
class DoseRatio(Nuisance):
    """Rows x arms x bins of f(t | arm, x) / f(t | arm), for a lone dose with confounders.

    Its inverse is the stabilised weight (Robins, Hernan and Brumback 2000).
    """

    stream = 3
    needs = (OUTCOME,)

    def fit(self, training: Training) -> _BinProbabilities | None:
        rows, given = training.rows, training.settings.propensity
        treatment = rows.treatment
        if not rows.roles.confounders:
            return None
        learner = MCD() if given is None or is_known(given) else given
        bins = DoseBins.of(
            training.all_folds.treatment.doses_in(treatment.dosed_arms())[:, 0], learner
        )
        # Only a model that has prognostic columns of its own is given the outcome's.
        model = training.fitted.get(OUTCOME) if hasattr(learner, "prognostic") else None
        X = np.hstack(
            [treatment.arms.indicators(treatment.arms.codes), prognostic_design(model, rows)]
        )
        dosed = np.isin(treatment.arms.codes, treatment.dosed_arms())
        train, doses = training_set(rows, X).take(dosed), treatment.doses[dosed, 0]
        if hasattr(learner, "cdf"):
            return _BinProbabilities(fit_density(learner, train, doses, training.rng), bins, model)
        codes = np.searchsorted(bins.tops, doses)
        fitted = Classifier.fit(learner, train, codes, len(bins.centres), training.rng)
        return _BinProbabilities(fitted, bins, model)

    def calibration(self, held_out: Array, rows: Rows, settings: Settings) -> Calibration:
        return Calibration(partial(_stabilised, np.average(held_out, 0, rows.weights)))


DOSE_RATIO = DoseRatio()


def dose_ratio(
    chunk: Chunk, code: int, doses: Array | float, index: Array | slice = slice(None)
) -> Array | float:
    """Of some rows in one arm, at one dose or each at a dose of its own."""
    if DOSE_RATIO not in chunk:
        return 1.0
    return chunk.predictors(DOSE_RATIO)[0].bins.interpolate(chunk[DOSE_RATIO][index, code], doses)


def high_dose_event(chunk: Chunk) -> tuple[float, Array, Array] | None:
    """A dose near the median; each row's predicted probability of more, or NaN; and if it had.

    None without a model of the dose, or if nearly all rows have the highest dose.
    """
    if DOSE_RATIO not in chunk or not len((bins := chunk.predictors(DOSE_RATIO)[0].bins).tops):
        return None
    treatment = chunk.rows.treatment
    codes, middle = np.searchsorted(bins.tops, treatment.doses[:, 0]), len(bins.tops) // 2
    predicted = np.full(len(chunk), np.nan)
    for arm in treatment.dosed_arms():
        own = treatment.arms.codes == arm
        shares = np.bincount(codes[own], chunk.rows.weights[own], len(bins.centres))
        odds = chunk[DOSE_RATIO][own, arm] * shares
        predicted[own] = odds[:, middle + 1 :].sum(1) / odds.sum(1)
    return bins.tops[middle], predicted, codes > middle


@dataclass(frozen=True)
class _BinProbabilities:
    learner: Any  # a fitted density model, or a classifier of the bins
    bins: DoseBins
    outcome_model: Any

    def __call__(self, rows: Rows) -> Array:
        arms, features = rows.treatment.arms, prognostic_design(self.outcome_model, rows)
        probabilities = np.ones((len(rows), len(arms), len(self.bins.centres)))
        for code in rows.treatment.dosed_arms():
            X = np.hstack([arms.indicators(np.full(len(rows), code)), features])
            if hasattr(self.learner, "cdf"):
                cdf = self.learner.cdf(X, self.bins.tops[None, :])
                probabilities[:, code] = np.diff(cdf, prepend=0, append=1)
            else:
                probabilities[:, code] = self.learner.predict_proba(X)
        if not np.isfinite(probabilities).all():
            raise InputError("The propensity model returned NaN. Choose another, or the default.")
        return np.maximum(probabilities, 0)


def _stabilised(average: Array, probabilities: Array) -> Array:
    return ((probabilities + 1e-9) / (average + 1e-9)).astype(np.float32)


@dataclass(frozen=True)
class Ranks(Nuisance):
    """Rows x outcomes x 2: the outcome model's CDF just below each row's outcome, and at it."""

    stream = 4
    needs = (OUTCOME,)

    def fit(self, training: Training) -> Callable[[Rows], Array] | None:
        return partial(_ranks, training.fitted[OUTCOME]) if OUTCOME in training.fitted else None


RANKS = Ranks()


def outcome_ranks(chunk: Chunk) -> Array:
    """Rows x 2, of the chunk's outcome."""
    return chunk[RANKS][:, chunk.outcome or 0]


def _ranks(model: Any, rows: Rows) -> Array:
    supports, index = rows.supports, np.flatnonzero(rows.observed)
    ranks, X = np.zeros((len(rows), len(supports), 2)), rows.own_design(index)
    for j, own in enumerate(marginal_models(model, rows) if len(index) else ()):
        y = rows.outcomes[index, j]
        ranks[index, j] = own.cdf(X, np.c_[supports[j].just_below(y), y])
    return ranks
