"""Class probabilities: for arms, for point masses and for whether an outcome is observed."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dodensity.arrays import Array, Rng
from dodensity.learners.basis import Design
from dodensity.learners.families import LOGISTIC
from dodensity.learners.smooth import fit_smooth
from dodensity.learners.stack import Stack, fit_stack
from dodensity.learners.training_set import TrainingSet


@dataclass(frozen=True)
class Classes:
    """One logistic stack per class against the rest, normalised. Two classes need only one."""

    n_classes: int
    present: Array
    stacks: list[Stack]

    @classmethod
    def fit(cls, sample: TrainingSet, labels: Array, n_classes: int, rng: Rng) -> Self:
        present = np.unique(labels)
        targets = 1.0 * (labels == (present if len(present) > 2 else present[1:])[:, None])
        if not len(targets):
            return cls(n_classes, present, [])
        design = Design.of(sample, targets)
        stacks = [
            fit_stack(design, target, LOGISTIC, *fit_smooth(design, target, LOGISTIC), rng)[0]
            for target in targets
        ]
        return cls(n_classes, present, stacks)

    def predict_proba(self, X: Array) -> Array:
        etas = [stack.at(X) for stack in self.stacks]
        if len(self.present) <= 2:
            etas = [-etas[0], etas[0]] if etas else [np.zeros(len(X))]
        against_rest = 1 / (1 + np.exp(np.minimum(np.negative(etas), 600)))
        probabilities = np.zeros((len(X), self.n_classes))
        probabilities[:, self.present] = (against_rest / against_rest.sum(0)).T
        return probabilities
