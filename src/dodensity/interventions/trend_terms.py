"""The regressors of `RankTrend`, along which a model of several doses is checked for errors."""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
from scipy.special import ndtr

from dodensity.arrays import Array
from dodensity.engine.chunk import Chunk
from dodensity.learners import GAUSSIAN, Design, Smooth, TrainingSet, fit_smooth
from dodensity.learners.basis import Basis, Term, evaluate
from dodensity.models.transform import choose_scale
from dodensity.nuisances.outcome import model_cdf

_MAX_ADJUSTED_TERMS = 8  # non-linear terms that get a regression on the confounders


@dataclass(frozen=True)
class TrendTerms:
    """Functions of the doses, and what the confounders predict of each.

    With those predictions in a regression, only the part of a dose that the confounders do not
    explain identifies its slope. The slope is then insensitive to first-order errors in either fit
    (Robinson 1988).
    """

    basis: Basis
    terms: list[Term]
    expectations: list[Smooth]
    n_treatment_columns: int

    @classmethod
    def fit(cls, sample: TrainingSet, y: Array, errors: Array) -> Self:
        """The terms are those that the outcome or the model's errors clearly depend on.

        The outcome's own terms are needed even if the model has them right, because the noise in
        their coefficients belongs in the intervals.
        """
        scored = choose_scale(sample, y, (-np.inf, np.inf))
        knots = list(scored.smooth.basis.knots)
        design = scored.design.with_knots(knots)
        # Knots that only the errors show lie past the design's atoms, and are left out.
        in_errors = [
            t for t in _smooth(design, errors).selected if max(t, default=0) < len(design.atoms)
        ]
        found = list(dict.fromkeys(scored.smooth.selected + in_errors))

        first_knot = len(scored.design.atoms)
        dose_knots = [first_knot + k for k, (j, _) in enumerate(knots) if j in design.treatments]
        of_doses = np.isin(design.owners, design.treatments + dose_knots)
        trends = [term for term in found if of_doses[list(term)].any()]
        terms = list(
            dict.fromkeys(near for term in trends for near in _with_lower_orders(design, term))
        )
        terms = terms[: max(len(design.treatments), len(y) // 10)]
        # The confounders' own part in a product with a dose, and their strongest terms.
        others = [tuple(atom for atom in term if not of_doses[atom]) for term in terms + found]
        terms = list(dict.fromkeys([(), *terms, *others[: len(terms) + 20]]))

        n_columns = len(sample.treatment_columns)
        targets = evaluate(trends[: len(design.treatments) + _MAX_ADJUSTED_TERMS], design.atoms)
        confounders = TrainingSet(sample.X[:, n_columns:], sample.weights, sample.units)
        shared = Design.of(confounders, targets)
        expectations = [_smooth(shared, target) for target in targets]
        return cls(design.basis, terms, expectations, n_columns)

    def of_doses(self, X: Array) -> Array:
        """Rows x terms, the intercept first."""
        needed = {atom for term in self.terms for atom in term}
        return evaluate(self.terms, self.basis.atoms(X, needed)).T

    def of_confounders(self, X: Array) -> Array:
        """Rows x expectations."""
        confounders = X[:, self.n_treatment_columns :]
        bases = {id(own.basis): own.basis for own in self.expectations}  # most share one
        atoms = {key: basis.atoms(confounders) for key, basis in bases.items()}
        return np.array([own.predict(atoms[id(own.basis)]) for own in self.expectations]).T


@dataclass(frozen=True)
class ModelLevel:
    """The outcome that the model itself expects, on the scale of normal scores.

    Trees and other rough models vary with the doses in ways that no smooth term follows. As a
    heuristic, their own prediction is then a regressor too, which removes the part of that
    variation that the data do not support.
    """

    cuts: Array

    @classmethod
    def of(cls, y: Array) -> Self:
        return cls(np.quantile(y, ndtr(np.linspace(-2.5, 2.5, 25))))

    def __call__(self, chunk: Chunk, index: Array, X: Array) -> Array:
        cdf = model_cdf(chunk, chunk.folds[index], X, self.cuts)
        return 2.5 - 5 * cdf.mean(1)


def _smooth(design: Design, target: Array) -> Smooth:
    return fit_smooth(design, (target - target.mean()) / (target.std() + 1e-12), GAUSSIAN)[0]


def _with_lower_orders(design: Design, term: Term) -> list[Term]:
    """A term with its lower-order relatives. One curve alone would be too stiff to correct much."""
    if len(term) == 1 or len(set(design.owners[list(term)])) == 1:
        family = design.family_of(design.owners[term[0]])
        curved = len(term) > 1 or design.orders[term[0]] > 0
        return [term, *((atom,) for atom in family if curved)]
    lower = [range(design.orders[atom] + 1) for atom in term]
    families = [design.family_of(design.owners[atom]) for atom in term]
    return [
        tuple(sorted(map(list.__getitem__, families, ks, strict=True))) for ks in product(*lower)
    ]
