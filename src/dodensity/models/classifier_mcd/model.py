"""The marginal density times a classifier's odds, normalised for each row."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self, get_args

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from dodensity.arrays import Array, Rng, thinned
from dodensity.errors import InputError
from dodensity.models.base import ConditionalDensity
from dodensity.models.cells import CellLaws, centres, tails
from dodensity.models.classifier_mcd.pairs import N_PARTS, Pairing, Pool
from dodensity.models.classifier_mcd.presets import Odds, Trainer, candidates
from dodensity.models.columns import checked_column
from dodensity.models.marginal import fit_marginal
from dodensity.models.scaling import Scaling
from dodensity.models.transform import Scored

_CELLS = 128
_FOLDS = 3
_TUNING_ROWS = 5000
_MIN_UNITS = 3 * N_PARTS


class ClassifierMCD(ConditionalDensity):
    """Marginal Contrastive Discrimination as published: p(y | z) = p(y) q / (1 - q) (1 - r) / r.

    q is a classifier's probability that (z, y) is a true pair and not a mismatched one, r is the
    share of true pairs, and p(y) is a kernel density estimate. Each row's density is normalised.

    Parameters
    ----------
    classifier
        Any classifier with `predict_proba`. It sees standardised columns, with y last. Or a
        preset, tuned by three-fold cross-validated likelihood: "mlp" needs the `torch` extra, and
        "catboost" the `catboost` extra.
    pairs
        "all" keeps every true pair and adds mismatched ones. "split" is the paper's: a share of
        the rows stays paired, and the outcomes of the rest are permuted.
    ratio
        The share r. By default 0.1 for "all" and 0.5 for "split".
    device
        Where "mlp" trains, such as "cpu" or "cuda". By default a GPU if there is one.
    random_state
        Fixes the pairs and the splits, and replaces the classifier's own seed.

    Attributes
    ----------
    best_params_
        The settings that a preset chose.

    References
    ----------
    Ndiaye, Meziani and Olteanu, "Learning Counterfactual Densities via Marginal Contrastive
    Discrimination".

    Examples
    --------
    >>> import numpy as np, dodensity as dd
    >>> from sklearn.linear_model import LogisticRegression
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(1000, 2))
    >>> model = dd.models.ClassifierMCD(LogisticRegression())
    >>> model.fit(X, 2 * X[:, 0] + rng.normal(size=1000)).quantile([[1, 0]], 0.5).round()
    array([2.])
    """

    def __init__(
        self,
        classifier: Any = "mlp",
        *,
        pairs: Pairing = "all",
        ratio: float | None = None,
        device: str | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.classifier = classifier
        self.pairs = pairs
        self.ratio = ratio
        self.device = device
        self.random_state = random_state

    @property
    def keeps_rows(self) -> bool:
        """Whether the fit may hold training rows, as a nearest-neighbour classifier would."""
        return not isinstance(self.classifier, str)

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        treatment_columns: Sequence[Hashable] = (),
        unpaired_X: Any = None,
        unpaired_y: ArrayLike | None = None,
    ) -> Self:
        """Learn the distribution of `y` given the columns of `X`.

        Parameters
        ----------
        X, y, sample_weight, groups, treatment_columns
            As for `ConditionalDensity.fit`.
        unpaired_X, unpaired_y
            Rows without an outcome, and outcomes without a row, from the same population. They join
            the mismatched pairs.

        Returns
        -------
        Self
            The fitted model.
        """
        sample, outcome = self._training_rows(X, y, sample_weight, groups, treatment_columns)
        extra_X, extra_y = sample.X[:0], outcome[:0]
        if unpaired_X is not None:
            extra_X = self.encoder_.expand(self._encoded(unpaired_X))
        if unpaired_y is not None:
            extra_y = checked_column(unpaired_y, "unpaired_y", len(np.atleast_1d(unpaired_y)))
        self.best_params_: dict[str, Any] = {}
        return self._fit_rows(sample, outcome, partial(self._fit_scores, extra_X=extra_X), extra_y)

    def _fit_scores(self, scored: Scored, rng: Rng, extra_X: Array | None = None) -> OddsModel:
        ratio, options = self._checked_ratio(), candidates(self.classifier, self.device)
        scaling = Scaling.of(scored.design.sample.X)
        pool = _pool(scored, scaling, extra_X, rng)

        def fit(trainer: Trainer, pool: Pool, seed: int) -> OddsModel:
            outcomes = pool.take(pool.has_y)
            marginal = fit_marginal(outcomes.y, outcomes.weights).masses
            odds = trainer(pool, self.pairs, ratio, np.random.default_rng(seed))
            # Past the data a classifier can only guess, so the odds stay as at their ends.
            points = np.clip(centres(_CELLS), outcomes.y.min(), outcomes.y.max())
            masses, floor = marginal.reshape(_CELLS, -1).sum(1), tails(_CELLS) / len(outcomes.y)
            return OddsModel(scaling, odds, points, np.log(masses), floor)

        seed = int(rng.integers(2**31))
        few = pool.take(thinned(np.arange(len(pool.y)), _TUNING_ROWS))

        def likelihood(trainer: Trainer) -> float:
            return sum(
                fit(trainer, few.take(~held), seed).likelihood(few.take(held & few.paired))
                for held in (few.parts % _FOLDS == fold for fold in range(_FOLDS))
            )

        self.best_params_, trainer = options[0]
        if len(options) > 1 and len(np.unique(scored.design.sample.units)) >= _MIN_UNITS:
            self.best_params_, trainer = max(options, key=lambda option: likelihood(option[1]))
        return fit(trainer, pool, seed)

    def _checked_ratio(self) -> float:
        if self.pairs not in get_args(Pairing):
            raise InputError(f"pairs={self.pairs!r} is unknown. Pass 'all' or 'split'.")
        ratio = {"all": 0.1, "split": 0.5}[self.pairs] if self.ratio is None else self.ratio
        if not 0 < ratio < 1:
            raise InputError(f"ratio={ratio!r} is not valid. Pass a share between 0 and 1.")
        return ratio


def _pool(scored: Scored, scaling: Scaling, extra_X: Array | None, rng: Rng) -> Pool:
    sample = scored.design.sample
    extra_X, extra_scores = sample.X[:0] if extra_X is None else extra_X, scored.unpaired
    Z = scaling(np.vstack([sample.X, extra_X]))
    n_extra = len(extra_X) + len(extra_scores)
    # A part must hold several units, or its mismatched pairs would not be independent.
    n_parts = int(np.clip(len(np.unique(sample.units)) // 3, 1, N_PARTS))
    return Pool(
        np.vstack([Z, np.full((len(extra_scores), Z.shape[1]), np.nan, Z.dtype)]),
        np.r_[scored.scores, np.full(len(extra_X), np.nan), extra_scores],
        np.r_[sample.weights / sample.weights.mean(), np.ones(n_extra)],
        np.r_[sample.split(n_parts, rng), rng.integers(n_parts, size=n_extra)],
    )


@dataclass(frozen=True)
class OddsModel:
    scaling: Scaling
    odds: Odds
    points: Array  # the score at which each cell's odds are taken
    log_marginal: Array
    floor: Array

    def at(self, X: Array) -> CellLaws:
        return self._laws(self.scaling(X))

    def likelihood(self, held: Pool) -> float:
        return float(held.weights @ self._laws(held.Z).logpdf(held.y[:, None])[:, 0])

    def _laws(self, Z: Array) -> CellLaws:
        distinct, cells = np.unique(self.points, return_inverse=True)
        log_odds = self.odds.log_odds(Z, distinct)[:, cells]
        masses = softmax(log_odds + self.log_marginal, axis=1) + self.floor
        return CellLaws(masses / (1 + self.floor.sum()))
