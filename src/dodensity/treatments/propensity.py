"""Each row's chance of each arm: known, learnt, or from the user's classifier."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from dodensity.arrays import Array, Rng, resampled
from dodensity.data.checks import checked_numbers
from dodensity.data.rows import Rows
from dodensity.errors import InputError, listing
from dodensity.models.learners import Sample
from dodensity.models.seeding import seeded_clone
from dodensity.treatments.arms import Arms

_AMPLE_ROWS = 20_000
_KNOWN_FORMS = (
    "Pass a classifier with predict_proba, or known probabilities: a dict from each arm to a "
    "number or to one number per row. With two arms, a number, an array or a column name will do."
)


def is_known(propensity: Any) -> bool:
    """Whether the user's `propensity=` gives probabilities, and not something to fit."""
    return propensity is not None and not any(
        hasattr(propensity, m) for m in ("predict_proba", "cdf")
    )


def known_propensities(given: Any, rows: Rows, arms: Arms) -> Array:
    """Rows x arms. A lone number, array or column is the chance of the later of two arms."""
    labels = [arms.label(code) for code in range(len(arms))]
    shown = [labels[code] for code in arms.sorted_codes()]
    if rows.propensity is not None:
        given = checked_numbers(rows.propensity, "propensity")
    elif isinstance(given, pd.DataFrame) and set(given.columns) == set(labels):
        given = dict(given.items())
    elif not isinstance(given, Mapping) and np.ndim(given) == 2:
        given = dict(zip(shown, np.asarray(given).T, strict=False))
    if not isinstance(given, Mapping) and len(arms) == 2:
        later = _per_row(given, rows)
        chances = np.column_stack([later if label == shown[1] else 1 - later for label in labels])
    elif isinstance(given, Mapping) and set(given) == set(labels):
        chances = np.column_stack([_per_row(given[label], rows) for label in labels])
    else:
        raise InputError(f"propensity= must cover the arms {listing(shown)}. {_KNOWN_FORMS}")

    source = "propensity=" if rows.propensity is None else f"Column {rows.roles.propensity!r}"
    invalid = ~((chances >= 0).all(1) & (np.abs(chances.sum(1) - 1) <= 0.02))
    if invalid.any():
        raise InputError(
            f"{source} is missing or impossible in {invalid.sum():,} rows. "
            "Give probabilities from 0 to 1 that add up to 1 over the arms."
        )
    impossible = chances[np.arange(len(rows)), arms.codes] == 0
    if impossible.any():
        raise InputError(
            f"{source} gives {impossible.sum():,} rows no chance of the arm "
            f"that they received. Check that it is the probability of {shown[-1]!r}."
        )
    return chances / chances.sum(1, keepdims=True)


def _per_row(given: Any, rows: Rows) -> Array:
    """From one number, or from one for each row of the table or of the population."""
    try:
        values, counts = np.asarray(given, dtype=float), rows.schema.counts
    except (TypeError, ValueError):
        raise InputError(
            f"propensity= cannot be a {type(given).__name__}. {_KNOWN_FORMS}"
        ) from None
    if rows.propensity is not None:
        return values
    if values.shape == (counts.rows,):
        return values[rows.positions]
    if values.shape and not values.shape == (len(rows),) == (counts.usable,):
        raise InputError(
            f"propensity= has shape {values.shape} for {counts.rows:,} rows. {_KNOWN_FORMS}"
        )
    return np.broadcast_to(values, len(rows))


def fit_classifier(classifier: Any, sample: Sample, codes: Array, rng: Rng) -> Any:
    """A fitted clone of the user's classifier, weighted if it takes weights."""
    fitted = seeded_clone(classifier, rng)
    prefix, last = "", fitted
    if isinstance(fitted, Pipeline):
        prefix, last = f"{fitted.steps[-1][0]}__", fitted.steps[-1][1]
    weights = {}
    if np.ptp(sample.weights) > 0 and has_fit_parameter(last, "sample_weight"):
        weights[f"{prefix}sample_weight"] = sample.weights / sample.weights.mean()
    elif len(codes) > _AMPLE_ROWS:  # such as a sample that favours rare arms
        kept = resampled(np.arange(len(codes)), sample.weights)
        sample, codes = sample.take(kept), codes[kept]
    fitted.fit(sample.X, codes, **weights)
    return fitted


@dataclass(frozen=True)
class Mender:
    """Refits a classifier's chances to what held-out rows received, if it claimed certainty.

    A tree's 0 usually means "few" and not "none". Clipping would give such a row a huge weight.
    """

    model: LogisticRegression | None
    notes: list[str]

    @classmethod
    def of(cls, chances: Array, rows: Rows, arms: Arms) -> Self:
        certain = ((_checked(chances) <= 0) | (chances >= 1)).any(1)
        if not certain.any():
            return cls(None, [])
        model = LogisticRegression().fit(_log_odds(chances), arms.codes, sample_weight=rows.weights)
        mended = model.predict_proba(_log_odds(chances))
        note = (
            f"The propensity classifier returned 0 or 1 for {certain.sum():,} of {len(rows):,} "
            f"rows. Its chances were clipped and recalibrated to the range {mended.min():.3g} to "
            f"{mended.max():.3g}. A smoother classifier, or the default, would give better weights."
        )
        return cls(model, [note])

    def __call__(self, chances: Array) -> Array:
        return self.model.predict_proba(_log_odds(chances)) if self.model else _checked(chances)


def _log_odds(chances: Array) -> Array:
    return logit(np.clip(_checked(chances), 0.001, 0.999))


def _checked(chances: Array) -> Array:
    if not np.isfinite(chances).all():
        raise InputError("The propensity classifier returned NaN. Choose another, or the default.")
    return chances
