"""Augmented inverse-propensity weighting (Robins, Rotnitzky and Zhao 1994), for any intervention.

For a function g of the outcome, with m_i its expectation for row i under the assigned treatment,

    E[g(Y) | do]  =  mean of m_i  +  weighted mean of ( g(Y_i) - m_i )

It is doubly robust: it converges if either the model m or the weights are right.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from dodensity.arrays import Array
from dodensity.engine.chunk import Chunk, Sample
from dodensity.engine.factored import Matrix
from dodensity.engine.settings import Method
from dodensity.engine.sums import Term, Terms
from dodensity.inference.allowances import UnseenTotals
from dodensity.inference.linearized import Linearized, OneStep
from dodensity.inference.multipliers import Source
from dodensity.interventions.weighting import Weighting, Weights
from dodensity.nuisances.propensity import PROPENSITY


def aipw(
    chunk: Chunk,
    weights: Weights,
    expected: Matrix,
    residuals: Matrix,
    spreads: Array | None = None,
    remainder: Array | None = None,
) -> Terms:
    """The terms of the score.

    Parameters
    ----------
    expected, residuals
        Needed rows x k of m, and used rows x k of g(Y) - m.
    spreads
        How far a shift of the outcome would move each of `expected`; by default as for a CDF.
    remainder
        Arms x k of the error in the weights times that in m, if it was measured.
    """
    needed, used = weights.needed, weights.used
    is_far = weights.unsupported[needed] > 0
    far, values = needed[is_far], np.asarray(expected[is_far])
    spreads = values * (1 - values) if spreads is None else spreads[is_far]
    assigned = weights.assigned.take(far)
    unsupported = assigned.by_arm(weights.unsupported[far], len(chunk.rows.treatment.arms))
    # A site that lacks the arm shows by its own rows how high it lies, so no trend is followed.
    has_arm = (assigned.pick(chunk[PROPENSITY][far]) > 0) | (chunk.rows.sites is None)
    extrapolated = unsupported * has_arm
    unseen = UnseenTotals(
        weights.members.sum(),
        unsupported.sum(1),
        unsupported @ spreads,
        extrapolated.sum(1),
        extrapolated @ values,
        np.zeros((len(unsupported), expected.shape[1])) if remainder is None else remainder,
    )
    return {
        "plugin": Term(needed, weights.members[needed], expected),
        "correction": Term(used, weights.weights[used], residuals),
        "unseen": unseen,
    }


@dataclass(frozen=True)
class Finisher:
    """Turns the means of `aipw`'s terms into an estimate, with its allowances."""

    method: Method
    source: Source

    @classmethod
    def of(cls, sample: Sample, weighting: Weighting) -> Self:
        key = (weighting.at.key, weighting.population.key, sample.outcome or 0)
        return cls(sample.settings.method, Source(key, weighting.dose_position(sample)))

    def __call__(self, means: Mapping[str, Any]) -> OneStep:
        plugin, correction, unseen = means["plugin"], means["correction"], means["unseen"]
        if self.method == "plugin":
            nothing = Linearized(np.zeros_like(plugin.value), {}, None)
            return OneStep(nothing + plugin.value, nothing, self.source)
        if self.method == "ipw":
            sizes = unseen.without_model(plugin.value + correction.value)
        else:
            sizes = unseen.with_model(plugin.value)
        # They go by arm, so that a policy shares them with each arm as far as it assigns that.
        allowances = {
            (self.source._replace(key=(arm, *self.source.key[1:])), kind): size
            for kind, by_arm in sizes.items()
            for arm, size in enumerate(by_arm)
            if size.any()
        }
        return OneStep(replace(plugin, allowances=allowances), correction, self.source)
