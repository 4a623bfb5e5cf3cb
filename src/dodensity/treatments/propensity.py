"""Each row's chance of each arm: known, learnt, or from the user's classifier."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from dodensity.arrays import Array, Rng
from dodensity.data.checks import checked_numbers
from dodensity.data.rows import Rows
from dodensity.errors import InputError, listing
from dodensity.models.learners import Sample
from dodensity.models.seeding import seeded_clone
from dodensity.treatments.arms import Arms

_KNOWN_FORMS = (
    "Pass a classifier with predict_proba, or known probabilities: a dict from each arm to a "
    "number or to one number per row. With two arms, a number, an array or a column name will do."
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
        given = dict(zip(shown, (1 - later, later), strict=True))
    if not isinstance(given, Mapping) or set(given) != set(labels):
        raise InputError(f"propensity= must cover the arms {listing(shown)}. {_KNOWN_FORMS}")

    chances = np.column_stack([_per_row(given[label], rows) for label in labels])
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
    try:
        values = np.asarray(given, dtype=float)
    except (TypeError, ValueError):
        raise InputError(
            f"propensity= cannot be a {type(given).__name__}. {_KNOWN_FORMS}"
        ) from None
    if values.shape == rows.kept.shape:
        return values[rows.kept]
    if values.shape not in ((), (len(rows),)):
        raise InputError(
            f"propensity= has shape {values.shape} for {len(rows.kept):,} rows. {_KNOWN_FORMS}"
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
    fitted.fit(sample.X, codes, **weights)
    return fitted


def recalibrated(chances: Array, rows: Rows, arms: Arms) -> tuple[Array, list[str]]:
    """A classifier's held-out chances, mended if it claimed certainty, and a note saying so.

    A tree's 0 usually means "few" and not "none". Clipping would give such a row a huge weight,
    so the chances are refitted to what the held-out rows received.
    """
    if not np.isfinite(chances).all():
        raise InputError("The propensity classifier returned NaN. Choose another, or the default.")
    certain = ((chances <= 0) | (chances >= 1)).any(1)
    if not certain.any():
        return chances, []
    log_odds = logit(np.clip(chances, 0.001, 0.999))
    mender = LogisticRegression().fit(log_odds, arms.codes, sample_weight=rows.weights)
    mended = mender.predict_proba(log_odds)
    return mended, [
        f"The propensity classifier returned 0 or 1 for {certain.sum():,} of {len(rows):,} rows. "
        f"Its chances were clipped and recalibrated to the range {mended.min():.3g} to "
        f"{mended.max():.3g}. A smoother classifier, or the default, would give better weights."
    ]
