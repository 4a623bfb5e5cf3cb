"""Outcomes of any kind, wrapped around a joint model of the continuous ones.

An outcome with few values or a point mass has no density. It follows in a chain instead: each such
outcome gets the default model, given the columns and all the outcomes before it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dodensity.arrays import Array, Rng
from dodensity.data.support import Support
from dodensity.learners import TrainingSet
from dodensity.models.joint.scores import JointScores, VectorLaws
from dodensity.models.mcd.model import fit_pivot
from dodensity.models.outcome import OutcomeModel, Rounding
from dodensity.models.transform import Scored, choose_scale

_FEW_VALUES, _LARGE_SHARE = 10, 0.3


def _lacks_density(support: Support) -> bool:
    """Whether an outcome joins the chain. One with many evenly spaced values counts as rounded."""
    if not support.discrete:
        return bool(len(support.masses) or len(support.values) < 3)
    has_large_mass = support.counts.max() >= _LARGE_SHARE * support.counts.sum()
    return bool(len(support.values) <= _FEW_VALUES or has_large_mass or not support.step)


@dataclass(frozen=True)
class JointModel:
    marginals: list[OutcomeModel]
    continuous: list[int]
    roundings: list[Rounding]  # of the continuous outcomes
    scores: JointScores | None
    chain: dict[int, OutcomeModel]  # by outcome, each given those before it

    @classmethod
    def fit(
        cls,
        sample: TrainingSet,
        Y: Array,
        fit_joint: Callable[[list[Scored], Rng], JointScores],
        rng: Rng,
    ) -> Self:
        supports = [Support.of(y) for y in Y.T]
        continuous = [j for j, support in enumerate(supports) if not _lacks_density(support)]
        smooth = [replace(supports[j], discrete=False, masses=np.empty(0)) for j in continuous]
        roundings = [Rounding.of(support, support.masses) for support in smooth]
        scored = [
            choose_scale(sample, rounding.dequantise(Y[:, j], rng), rounding.latent_bounds)
            for j, rounding in zip(continuous, roundings, strict=True)
        ]
        scores, marginals, chain = fit_joint(scored, rng) if scored else None, {}, {}
        for k, j in enumerate(continuous):
            assert scores is not None
            marginals[j] = OutcomeModel.without_masses(
                roundings[k], scored[k].smooth, scores.marginal(k)
            )
        for j in [j for j in range(len(supports)) if j not in continuous]:
            earlier = list(marginals)
            marginals[j] = chain[j] = OutcomeModel.fit(sample, Y[:, j], fit_pivot, rng)
            if earlier:
                extended = replace(sample, X=np.c_[sample.X, Y[:, earlier]])
                chain[j] = OutcomeModel.fit(extended, Y[:, j], fit_pivot, rng)
        return cls([marginals[j] for j in sorted(marginals)], continuous, roundings, scores, chain)

    def at(self, X: Array) -> JointLaws:
        return JointLaws(self, X, self.scores.model.at(X) if self.scores else None)

    def prognostic(self, X: Array) -> Array:
        return np.hstack([marginal.prognostic(X) for marginal in self.marginals])


@dataclass(frozen=True)
class JointLaws:
    """The outcomes' joint law at some rows. Points and draws are (1 or rows) x k x outcomes."""

    model: JointModel
    X: Array
    scores: VectorLaws | None

    def logpdf(self, points: Array) -> Array:
        model, logs = self.model, np.zeros((len(self.X), points.shape[1]))
        if model.scores and self.scores:
            pairs = list(zip(model.scores.transforms, points.T[model.continuous], strict=True))
            logs += self.scores.logpdf(np.array([transform(y) for transform, y in pairs]).T)
            logs += np.sum([transform.log_slope(y) for transform, y in pairs], axis=0).T
        points, earlier = np.broadcast_to(points, (*logs.shape, points.shape[2])), model.continuous
        for j, conditional in model.chain.items():
            laws = conditional.at(self._with(points[..., earlier]))
            logs += laws.logpdf(points[..., j].reshape(-1, 1)).reshape(logs.shape)
            earlier = [*earlier, j]
        return logs

    def sample(self, size: int, rng: Rng) -> Array:
        model, draws = self.model, np.empty((len(self.X), size, len(self.model.marginals)))
        if model.scores and self.scores:
            for k, scores in enumerate(self.scores.sample(size, rng).T):
                latent = model.scores.transforms[k].inverse(scores.T)
                draws[..., model.continuous[k]] = model.roundings[k].round(latent)
        earlier = model.continuous
        for j, conditional in model.chain.items():
            laws = conditional.at(self._with(draws[..., earlier]))
            levels = rng.random((draws[..., j].size, 1))
            draws[..., j] = laws.quantile(levels).reshape(-1, size)
            earlier = [*earlier, j]
        return draws

    def mean(self) -> Array:
        return np.column_stack([marginal.at(self.X).mean() for marginal in self.model.marginals])

    def _with(self, outcomes: Array) -> Array:
        """The columns beside the earlier outcomes, with a row for each of the rows x k points."""
        count = outcomes.shape[1]
        return np.c_[np.repeat(self.X, count, 0), outcomes.reshape(len(self.X) * count, -1)]
