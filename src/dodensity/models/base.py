"""What a study asks of a model, and the scikit-learn interface of the built-in ones."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from dodensity.arrays import Array, Rng, chunks, mean_of, rows_per_call
from dodensity.data.checks import checked_weights, probabilities
from dodensity.data.encoding import Encoder
from dodensity.errors import InputError
from dodensity.io.points import checked_values
from dodensity.learners import TrainingSet
from dodensity.models.columns import (
    as_data,
    check_width,
    checked_column,
    checked_table,
    per_row,
    table_as_fitted,
    treatment_positions,
)
from dodensity.models.outcome import FitScores, OutcomeLaws, OutcomeModel, Rescaled, ScoreModel
from dodensity.models.transform import Scored
from dodensity.threads import single_threaded

if TYPE_CHECKING:
    from dodensity.models.joint.outcomes import JointLaws


class DensityModel(Protocol):
    """What `dd.fit(model=...)` needs, besides being clonable by scikit-learn.

    If the model also has `prognostic(X)`, the propensity model is given those columns too.
    """

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        treatment_columns: Sequence[Hashable] = (),
    ) -> Self:
        """Learn the distribution of `y` given `X`.

        Parameters
        ----------
        X
            A finite float matrix of the confounders and the treatment.
        y, sample_weight, groups, treatment_columns
            As for `ConditionalDensity.fit`. Columns are given by position.

        Returns
        -------
        Self
            The fitted model.
        """

    def cdf(self, X: Any, y: ArrayLike) -> Array:
        """P(Y <= y | X).

        Parameters
        ----------
        X
            A matrix with the columns of the fit.
        y
            Values of shape (1, k) for all rows, or (rows, k).

        Returns
        -------
        numpy.ndarray
            Of shape (rows, k).
        """


class ConditionalDensity(BaseEstimator, ABC):
    """The base class of the built-in models of p(y | X).

    It handles point masses, rounding, bounds and the outcome's scale, so a subclass only models a
    continuous, standardised outcome.

    Attributes
    ----------
    n_features_in_
        The number of columns in the fit.
    feature_names_in_
        Their names, if all of them are text.
    """

    random_state: int | None
    model_: Any

    @property
    def keeps_rows(self) -> bool:
        """Whether the fitted model may hold its training rows or their outcomes."""
        return False

    @abstractmethod
    def _fit_scores(self, scored: Scored, rng: Rng) -> ScoreModel | Rescaled: ...

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        treatment_columns: Sequence[Hashable] = (),
    ) -> Self:
        """Learn the distribution of `y` given the columns of `X`.

        Parameters
        ----------
        X
            A table or a 2-D array, or None. Columns may be text, dates or incomplete.
        y
            One number per row.
        sample_weight
            Non-negative weights. Only their ratios matter.
        groups
            A label per row. Rows that share one stay on one side of every validation split.
        treatment_columns
            Names or positions of the columns whose effect must not be shrunk.

        Returns
        -------
        Self
            The fitted model.
        """
        sample, outcome = self._training_rows(X, y, sample_weight, groups, treatment_columns)
        return self._fit_rows(sample, outcome, self._fit_scores)

    def _training_rows(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
        treatment_columns: Sequence[Hashable],
    ) -> tuple[TrainingSet, Array]:
        for learnt in ("model_", "feature_names_in_"):  # even if this fit fails
            self.__dict__.pop(learnt, None)
        name = type(self).__name__
        if y is None:
            raise InputError(f"{name} requires y to be passed, but the target y is None.")
        y = np.atleast_1d(as_data(y))
        frame = checked_table(np.empty((len(y), 0)) if X is None else X)
        if y.shape[1:] > (1,):
            raise InputError(f"{name} takes one outcome. For several, use GaussianMixture.")
        outcome = checked_column(y, "y", len(frame))
        if not len(outcome):
            raise InputError("y is empty. Fit on at least a few rows.")
        weights, units = np.ones(len(frame)), np.arange(len(frame))
        if sample_weight is not None:
            weights = checked_weights(per_row(sample_weight, "sample_weight", len(frame)))
            if not weights.any():
                raise InputError("sample_weight has no weight above zero.")
            weights = weights / mean_of(weights)
        if np.count_nonzero(weights) == 1:
            raise InputError("One row is too few (n_samples=1). Fit on at least a few rows.")
        if groups is not None:
            units = pd.factorize(per_row(groups, "groups", len(frame)), use_na_sentinel=False)[0]
        self.encoder_ = Encoder.of(frame)
        names = self.encoder_.names
        self.n_features_in_ = len(names)
        if names and all(isinstance(column, str) for column in names):
            self.feature_names_in_ = np.array(names, dtype=object)
        positions = treatment_positions(treatment_columns, names)
        treatments = tuple(self.encoder_.expanded_positions(positions))
        sample = TrainingSet(
            self.encoder_.expand(self.encoder_.compact(frame)), weights, units, treatments
        )
        return sample.take(weights > 0), outcome[weights > 0]

    def _fit_rows(
        self,
        sample: TrainingSet,
        y: Array,
        fit_scores: FitScores,
        unpaired_y: ArrayLike = (),
    ) -> Self:
        rng = np.random.default_rng(self.random_state)
        with single_threaded():
            self.model_ = OutcomeModel.fit(sample, y, fit_scores, rng, unpaired_y)
        return self

    def cdf(self, X: Any, y: ArrayLike) -> Array:
        """P(Y <= y | X).

        Parameters
        ----------
        X
            Rows with the columns of the fit.
        y
            A scalar or one value per row; or shape (1, k) or (rows, k), for k values in each row.

        Returns
        -------
        numpy.ndarray
            Of shape (rows,), or (rows, k) if `y` is 2-D.
        """
        return self._evaluate(X, y, lambda laws, y: laws.cdf(y))

    def logpdf(self, X: Any, y: ArrayLike) -> Array:
        """The log density; at a point mass or for a discrete outcome, the log probability.

        Parameters
        ----------
        X, y
            As for `cdf`.

        Returns
        -------
        numpy.ndarray
            Of shape (rows,), or (rows, k) if `y` is 2-D.
        """
        return self._evaluate(X, y, lambda laws, y: laws.logpdf(y))

    def quantile(self, X: Any, p: ArrayLike) -> Array:
        """The smallest y with P(Y <= y | X) >= p.

        Parameters
        ----------
        X
            Rows with the columns of the fit.
        p
            Levels from 0 to 1, shaped as `y` is for `cdf`.

        Returns
        -------
        numpy.ndarray
            Of shape (rows,), or (rows, k) if `p` is 2-D.
        """
        return self._evaluate(X, probabilities(p), lambda laws, p: laws.quantile(p))

    def sample(self, X: Any, size: int = 1, seed: int | None = None) -> Array:
        """Simulate outcomes.

        Parameters
        ----------
        X
            Rows with the columns of the fit.
        size
            The number of draws for each row.
        seed
            By default the model's `random_state`.

        Returns
        -------
        numpy.ndarray
            Of shape (rows, size).
        """
        rng = np.random.default_rng(self.random_state if seed is None else seed)
        return self.quantile(X, rng.random((len(self._compact(X)), size)))

    def mean(self, X: Any) -> Array:
        """E[Y | X].

        Parameters
        ----------
        X
            Rows with the columns of the fit.

        Returns
        -------
        numpy.ndarray
            Of shape (rows,), or (rows, outcomes) for several outcomes.
        """
        compact = self._compact(X)
        return np.concatenate([self.laws(compact[rows]).mean() for rows in chunks(len(compact))])

    def score(self, X: Any, y: ArrayLike) -> float:
        """The mean log-likelihood, by which scikit-learn's searches compare models.

        Parameters
        ----------
        X, y
            Rows and their outcomes.

        Returns
        -------
        float
            The mean of `logpdf`. Higher is better.
        """
        return float(self.logpdf(X, y).mean())

    def prognostic(self, X: Any) -> Array:
        """The thresholds and products of columns, other than the treatment, that y depends on.

        A study adds them to the propensity model, since imbalance in them would cause bias.

        Parameters
        ----------
        X
            Rows with the columns of the fit.

        Returns
        -------
        numpy.ndarray
            Of shape (rows, terms). There may be no terms.
        """
        compact = self._compact(X)
        return self.model_.prognostic(self.encoder_.expand(compact))

    def laws(self, compact: Array) -> "OutcomeLaws | JointLaws":
        """The conditional distributions at some rows, computed once for several questions.

        Parameters
        ----------
        compact
            A float matrix with the columns of the fit, and categories as their integer codes.

        Returns
        -------
        OutcomeLaws or JointLaws
            With `logpdf` and `mean`; and `cdf` and `quantile`, or for several outcomes `sample`.
        """
        check_width(compact.shape[1], self.n_features_in_, type(self).__name__)
        return self.model_.at(self.encoder_.expand(compact))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.target_tags.required = True
        return tags

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _compact(self, X: Any, n_rows: int = 1) -> Array:
        """X as a float matrix with categories as codes. None gives `n_rows` without columns."""
        self._check_fitted()
        return self._encoded(np.empty((n_rows, 0)) if X is None else X)

    def _encoded(self, X: Any) -> Array:
        if self.encoder_.is_compact(X):
            return X
        return self.encoder_.compact(table_as_fitted(X, self.encoder_.names, type(self).__name__))

    def _evaluate(self, X: Any, at: ArrayLike, ask: Callable[[Any, Array], Array]) -> Array:
        at = as_data(at)
        compact = self._compact(X, len(np.atleast_1d(at)))
        values = checked_values(at, len(compact))
        most = rows_per_call(values.shape[1])
        if 0 < len(compact) <= most:
            result = ask(self.laws(compact), values)
        else:
            result = np.empty((len(compact), values.shape[1]))
            for rows in chunks(len(compact), most):
                own = values if len(values) == 1 else values[rows]
                result[rows] = ask(self.laws(compact[rows]), own)
        return result if np.ndim(at) == 2 else result[:, 0]
