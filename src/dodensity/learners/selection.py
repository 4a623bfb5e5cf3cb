"""Stepwise selection among columns, curves, knots and their products."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dodensity.arrays import Array
from dodensity.learners.admission import admit
from dodensity.learners.basis import Design, Term, evaluate
from dodensity.learners.candidates import multiplicity_penalties, shortlist
from dodensity.learners.families import Family
from dodensity.learners.knots import find_knots
from dodensity.learners.newton import FAR_RESIDUAL, Optimum, Problem

_MAX_TERMS = 60
_MAX_SWEEPS = 10
_SWEEPS_PER_KNOT_SEARCH = 3


def negligible_z2(n_rows: float) -> float:
    """A gain in deviance so small that, if left, it biases an effect by a fraction of its error.

    That bias is of the order of the gain per row, and the error of 1 / sqrt(rows).
    """
    return float(np.sqrt(n_rows) / 2)


@dataclass(frozen=True)
class Selection:
    """Some terms, the intercept and the treatments first, fitted without shrinkage."""

    design: Design  # with the knots that were found
    problem: Problem
    terms: list[Term]
    optimum: Optimum

    @classmethod
    def start(
        cls,
        design: Design,
        target: Array,
        family: Family,
        precision: Array | float = 1.0,
        earlier: Self | None = None,
    ) -> Self:
        """With the intercept and the treatments; or with the terms of an `earlier` selection.

        That may be of fewer rows or other weights. Its knots are kept only if the design has them,
        since more rows place them better.
        """
        problem = Problem(target, design.sample.information(target) * precision, family)
        start: dict[Term, float] = {(): problem.constant()} | {(j,): 0 for j in design.treatments}
        if earlier is not None:
            pairs = zip(earlier.terms, earlier.optimum.coefficients, strict=True)
            start = {term: own for term, own in pairs if max(term, default=-1) < len(design.atoms)}
        return cls._fitted(design, problem, list(start), np.array(list(start.values())))._pruned()

    @classmethod
    def _fitted(cls, design: Design, problem: Problem, terms: list[Term], start: Array) -> Self:
        return cls(
            design, problem, terms, Optimum.of(problem, evaluate(terms, design.atoms), start)
        )

    @property
    def eta(self) -> Array:
        return self.optimum.eta

    @property
    def winsorised_target(self) -> Array:
        """With no value far from its fit. One that the columns explain stays, however large."""
        return np.clip(self.problem.target, self.eta - FAR_RESIDUAL, self.eta + FAR_RESIDUAL)

    def grown(self, max_factors: int = 3, with_knots: bool = True) -> Self:
        """With every term that passes its test.

        A sweep scores all candidates in one matrix product, admits the best of them in turn, and
        drops the terms that they have made redundant.
        """
        own, least_gain, is_stalled = self, negligible_z2(self.problem.weights.sum()), False
        for sweep in range(_MAX_SWEEPS if len(self.design.atoms) else 0):
            is_due = is_stalled or (sweep + 1) % _SWEEPS_PER_KNOT_SEARCH == 0
            if with_knots and max_factors > 1 and is_due and own._room:
                own, gain = own._with_knots()
                is_stalled &= gain < least_gain
            if is_stalled or not own._room:
                break
            optimum, blind_factors = own.optimum, min(max_factors, 3 if sweep < 2 else 2)
            candidates = shortlist(
                own.design, own.terms, optimum.weights, optimum.gradient, max_factors, blind_factors
            )
            admitted, gain = own._admitted(own.design, candidates)
            own, is_stalled = own._extended(own.design, admitted), gain < least_gain
        return own

    @property
    def _n_free(self) -> int:
        return 1 + len(self.design.treatments)

    @property
    def _room(self) -> int:
        most = min(_MAX_TERMS, int(self.problem.weights.sum() / 10))
        return max(self._n_free + most - len(self.terms), 0)

    def _thresholds(self, design: Design, terms: list[Term]) -> Array:
        """The z^2 that each must reach."""
        penalties = multiplicity_penalties(design, self.terms).tolist()
        entry = self.problem.family.entry_threshold
        return np.array([entry + sum(penalties[atom] for atom in term) for term in terms])

    def _admitted(self, design: Design, candidates: list[Term]) -> tuple[list[Term], float]:
        if not candidates:
            return [], 0
        values, thresholds = (
            evaluate(candidates, design.atoms),
            self._thresholds(design, candidates),
        )
        positions, gain = admit(self.optimum, values, thresholds, self._room)
        return [candidates[k] for k in positions], gain

    def _with_knots(self) -> tuple[Self, float]:
        """With each new jump or bend that passes its test; and their total z^2."""
        design, first = self.design, len(self.design.atoms)
        found = find_knots(design, self.terms, self.optimum)
        knots = [(j, knot) for _, j, knot in found]
        # Each is also tried without its parent, which wins where the data cannot tell them apart.
        terms = [(*parent, first + k) for k, own in enumerate(found) for parent in ((), own[0])]
        admitted, gain = self._admitted(design.with_knots(knots), list(dict.fromkeys(terms)))
        used = list(dict.fromkeys(term[-1] for term in admitted))
        admitted = [(*term[:-1], first + used.index(term[-1])) for term in admitted]
        return self._extended(design.with_knots([knots[k - first] for k in used]), admitted), gain

    def _extended(self, design: Design, added: list[Term]) -> Self:
        if not added:
            return self
        start = np.append(self.optimum.coefficients, np.zeros(len(added)))
        return self._fitted(design, self.problem, self.terms + added, start)._pruned()

    def _pruned(self) -> Self:
        """Without the terms whose z^2 has fallen below half their threshold, weakest first."""
        if len(self.terms) == self._n_free:
            return self
        covariance, coefficients = self.optimum.covariance, self.optimum.coefficients
        limits = self._thresholds(self.design, self.terms) * self.optimum.dispersion / 2
        tested = np.arange(self._n_free, len(self.terms))
        while len(tested):
            strengths = coefficients[tested] ** 2 / (covariance.diagonal() * limits)[tested]
            if strengths.min() >= 1:
                break
            weakest = tested[strengths.argmin()]
            slopes = covariance[weakest] / covariance[weakest, weakest]
            coefficients = coefficients - slopes * coefficients[weakest]
            covariance = covariance - np.outer(slopes, covariance[weakest])
            tested = tested[tested != weakest]
        kept = [*range(self._n_free), *tested]
        if len(kept) == len(self.terms):
            return self
        return self._fitted(
            self.design, self.problem, [self.terms[k] for k in kept], coefficients[kept]
        )
