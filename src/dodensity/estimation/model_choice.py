"""Which outcome model a study uses."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from dodensity.arrays import Rng
from dodensity.data.rows import Rows
from dodensity.estimation.folds import Fold
from dodensity.estimation.influence import Method
from dodensity.models import DensityModel
from dodensity.models.catalogue import MODELS, choose_model, name_of
from dodensity.models.learners import Sample
from dodensity.treatments.treatment import Treatment

_TRIAL_ROWS = 6000


@dataclass(frozen=True)
class ModelChoice:
    model: DensityModel | None
    name: str | None
    method: Method
    scores: pd.Series | None = None

    @classmethod
    def of(
        cls,
        given: DensityModel | str | None,
        method: Method,
        rows: Rows,
        treatment: Treatment,
        folds: list[Fold],
        rng: Rng,
        n_jobs: int | None,
    ) -> Self:
        """ "auto" picks once for all folds: so small a choice cannot overfit."""
        if method == "ipw":
            return cls(None, None, method)
        if not isinstance(given, str | None):
            return cls(given, name_of(given), method)
        name, scores = given or "MCD", None
        if name == "auto":
            index = np.unique(np.concatenate([fold.training for fold in folds]))
            index = np.sort(rng.permutation(index[rows.observed[index]])[:_TRIAL_ROWS])
            X = treatment.own_design(rows.design(index), index)
            sample = Sample(X, rows.weights[index], rows.units[index], treatment.design_columns)
            name, scores = choose_model(sample, rows.outcome[index], rng, n_jobs)
        return cls(MODELS[name][0](), name, method, scores)

    @property
    def description(self) -> str:
        heading = f"method {self.method}" + (f", model {self.name}" if self.name else "")
        if self.scores is None:
            return heading
        figures = ", ".join(f"{name} {score:.3f}" for name, score in self.scores.items())
        tie = "" if self.name == self.scores.idxmax() else ", as no other is clearly better"
        return f"{heading}\nPicked {self.name}{tie}. Held-out log-likelihoods: {figures}"
