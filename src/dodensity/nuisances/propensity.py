"""The propensity of each arm, P(T = t | x)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from dodensity.arrays import Array
from dodensity.data.rows import Rows
from dodensity.engine.nuisance import Calibration, Nuisance, Training
from dodensity.engine.settings import Settings
from dodensity.learners import Classes
from dodensity.nuisances.classifier import Classifier
from dodensity.nuisances.few_clusters import ClusterLogit, has_few_assignments
from dodensity.nuisances.known import KnownPropensities
from dodensity.nuisances.outcome import OUTCOME, prognostic_design, training_set

_Fitted = Classes | Classifier | ClusterLogit


@dataclass(frozen=True)
class Propensity(Nuisance):
    """Rows x arms: known to the user, learnt from the confounders, or else the arms' shares."""

    stream = 1
    needs = (OUTCOME,)

    def fit(self, training: Training) -> Callable[[Rows], Array]:
        rows, given, everyone = training.rows, training.settings.propensity, training.all_folds
        arms = rows.treatment.arms
        if isinstance(given, KnownPropensities):
            return given
        if not _can_vary(rows):
            return partial(_constant, everyone.treatment.arms.shares(everyone.weights))
        fitted: _Fitted
        model = training.fitted.get(OUTCOME)
        if hasattr(given, "predict_proba"):
            model, train = None, training_set(rows, rows.design())
            fitted = Classifier.fit(given, train, arms.codes, len(arms), training.rng)
        elif has_few_assignments(everyone):
            fitted = ClusterLogit.fit(everyone, prognostic_design(model, everyone))
        else:
            train = training_set(rows, prognostic_design(model, rows))
            fitted = Classes.fit(train, arms.codes, len(arms), training.rng)
        return partial(_predicted, fitted, model)

    def calibration(self, held_out: Array, rows: Rows, settings: Settings) -> Calibration | None:
        """Platt scaling (Platt 1999), if the user's classifier claims certainty.

        A tree's 0 usually means "few" and not "none". Clipping would give such a row a huge weight.
        """
        n_certain = ((held_out <= 0) | (held_out >= 1)).any(1).sum()
        if not (n_certain and _can_vary(rows) and hasattr(settings.propensity, "predict_proba")):
            return None
        codes = rows.treatment.arms.codes
        model = LogisticRegression().fit(_log_odds(held_out), codes, sample_weight=rows.weights)
        calibrated = _calibrated(model, held_out)
        note = (
            f"The propensity classifier returned 0 or 1 for {n_certain:,} of {len(rows):,} rows. "
            f"Its propensities were clipped and recalibrated to the range "
            f"{calibrated.min():.3g} to {calibrated.max():.3g}. A smoother classifier, or the "
            "default, would give better weights."
        )
        return Calibration(partial(_calibrated, model), (note,))


PROPENSITY = Propensity()


def _can_vary(rows: Rows) -> bool:
    return len(rows.treatment.arms) > 1 and bool(rows.roles.confounders)


def _constant(shares: Array, rows: Rows) -> Array:
    return np.tile(shares, (len(rows), 1))


def _predicted(classifier: _Fitted, model: Any, rows: Rows) -> Array:
    return classifier.predict_proba(prognostic_design(model, rows))


def _calibrated(model: LogisticRegression, propensities: Array) -> Array:
    return model.predict_proba(_log_odds(propensities))


def _log_odds(propensities: Array) -> Array:
    return logit(np.clip(propensities, 0.001, 0.999))
