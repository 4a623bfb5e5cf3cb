"""Covariate balance: whether the weighted rows of a treatment look like the population."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd

from dodensity.arrays import Array, chunks, thinned
from dodensity.engine.chunk import Chunk
from dodensity.engine.sums import Groups, GroupSums, Term
from dodensity.interventions.weighting import Weighting
from dodensity.learners import Design, TrainingSet
from dodensity.learners.basis import evaluate

_PAIRED_COLUMNS, _TRIPLED_COLUMNS = 24, 6
_RANKING_ROWS = 5000
COLUMNS = ["term", "before", "after", "z", "error_z"]


def balance_tables(
    chunk: Chunk, weightings: Sequence[Weighting], errors: Array
) -> Iterator[pd.DataFrame]:
    """Standardised mean differences from the population, for columns, squares and products.

    There is a table for each of the weightings, which are for one population. `z` tests the
    difference after weighting. `error_z` tests whether the model's `errors` depend on the term.
    Only where both do is there bias.
    """
    if not chunk.rows.roles.confounders or not weightings:
        yield from (pd.DataFrame(columns=COLUMNS) for _ in weightings)
        return
    names, terms_at = _terms(chunk)
    add_up = partial(_added_up, terms_at, len(names), chunk.held_out.groups)
    (population,), squares = add_up([weightings[0].linear(chunk).members])
    target, target_influence = _mean(population)
    spreads = np.sqrt(np.maximum(squares / population.weights.sum() - target**2, 0))
    for weighting in weightings:
        linear = weighting.linear(chunk)
        weights, centred = linear.weights, errors - np.average(errors, weights=linear.weights)
        sums = add_up([weights, weighting.unadjusted(chunk, linear), weights * centred])[0]
        weighted, unweighted, with_errors = sums
        mean, influence = _mean(weighted)
        before, after = (np.array([_mean(unweighted)[0], mean]) - target) / np.maximum(
            spreads, 1e-9
        )
        # A heuristic floor, since the standard error of a term that few rows have is too small.
        shares = [own.weights / own.weights.sum() for own in (weighted, population)]
        floor = spreads * np.linalg.norm(shares[0] - shares[1])
        std_errors = np.maximum(np.linalg.norm(influence - target_influence, axis=0), floor) + 1e-9
        z = (mean - target) / std_errors
        products = with_errors.values - np.outer(with_errors.weights, mean)
        # A term that is constant within the arm leaves only rounding errors here.
        rounding = 1e-9 * spreads * np.linalg.norm(with_errors.weights) + 1e-300
        error_z = products.sum(0) / np.hypot(np.linalg.norm(products, axis=0), rounding)
        table = pd.DataFrame(dict(zip(COLUMNS, (names, before, after, z, error_z), strict=True)))
        yield table[spreads > 1e-6].reset_index(drop=True)


def _added_up(
    terms_at: Callable[[Array], Array], n_terms: int, groups: Groups, weightings: list[Array]
) -> tuple[list[GroupSums], Array]:
    """The terms' group sums under each set of weights, and their sums of squares under the first.

    Rows go in the order of their groups, so that a chunk adds to few of the sums.
    """
    rows = np.flatnonzero(np.any(weightings, axis=0))
    rows = rows[np.argsort(groups.of_row[rows], kind="stable")]
    sums, squares = np.zeros((len(weightings), groups.count, n_terms)), np.zeros(n_terms)
    for index in (rows[part] for part in chunks(len(rows))):
        values, codes = np.ascontiguousarray(terms_at(index)), groups.of_row[index]
        present = Groups(codes - codes[0], int(codes[-1] - codes[0]) + 1)
        for own, weights in zip(sums, weightings, strict=True):
            term = Term(np.arange(len(index)), weights[index], values)
            own[codes[0] : codes[-1] + 1] += present.add_up(term).values
        squares += weightings[0][index] @ np.square(values, out=values)
    totals = (np.bincount(groups.of_row, weights, groups.count) for weights in weightings)
    return list(map(GroupSums, totals, sums, strict=True)), squares


def _mean(sums: GroupSums) -> tuple[Array, Array]:
    """The weighted means, and groups x terms of their influence."""
    total = sums.weights.sum()
    mean = sums.values.sum(0) / total
    return mean, (sums.values - np.outer(sums.weights, mean)) / total


def _terms(chunk: Chunk) -> tuple[list[str], Callable[[Array], Array]]:
    """The terms' names, and a function from row numbers to rows x terms.

    Products are formed only of the columns that best predict the outcome or the treatment.
    """
    rows, treatment = chunk.rows, chunk.rows.treatment
    some = thinned(np.flatnonzero(rows.observed), _RANKING_ROWS)
    own = treatment.own_design(np.empty((len(some), 0)), some)
    sample = TrainingSet(rows.design(some), rows.weights[some], rows.units[some])
    design = Design.of(sample, np.vstack([pd.Series(rows.outcome[some]).rank(), own.T]))
    n_plain = sample.X.shape[1] - len(rows.encoder.summaries)
    ranked = [j for j in design.ranked if design.basis.columns[j] < n_plain]  # the user's own
    terms: list[tuple[int, ...]] = [(j,) for j in sorted(design.ranked)]
    terms += [(j, j) for j in sorted(ranked) if not design.binary[j]]
    terms += combinations(sorted(ranked[:_PAIRED_COLUMNS]), 2)
    terms += combinations(sorted(ranked[:_TRIPLED_COLUMNS]), 3)
    labels = np.array(rows.encoder.expanded_names())[design.basis.columns]
    names = [" * ".join(labels[list(term)]) for term in terms]
    return names, lambda index: evaluate(terms, design.basis.linear(rows.design(index))).T
