"""How much each observed confounder changes the odds of treatment: a scale for hidden ones."""

import numpy as np
import pandas as pd

from dodensity.arrays import Array, thinned
from dodensity.engine.chunk import Chunk
from dodensity.learners import GAUSSIAN, Design, TrainingSet, fit_smooth
from dodensity.learners.basis import evaluate
from dodensity.nuisances.propensity import PROPENSITY

_MAX_ROWS = 20_000
_QUANTILE = 0.95


def confounder_strengths(chunk: Chunk, code: int, other: int) -> pd.Series:
    """For each confounder, the 95th percentile of the odds factor that omitting it would hide.

    This is a heuristic, which spares refitting the propensity once for each confounder. The
    held-out log-odds of the two arms are regressed on terms in the confounders. A confounder's part
    is what its terms add once the others are partialled out (Frisch and Waugh 1933).
    """
    rows, propensities = chunk.rows, np.maximum(chunk[PROPENSITY], 1e-4)
    has_both = (chunk[PROPENSITY][:, [code, other]] > 0).all(1)
    index = thinned(np.flatnonzero(has_both | (rows.sites is None)), _MAX_ROWS)
    log_odds = np.log(propensities[index, code] / propensities[index, other])
    logs = np.zeros(len(rows.encoder.names))
    if len(logs) and log_odds.std() > 1e-9:
        sample = TrainingSet(rows.design(index), rows.weights[index], np.arange(len(index)))
        features, columns = _terms(sample, (log_odds - log_odds.mean()) / log_odds.std())
        inverse = np.linalg.inv(features @ features.T + 1e-3 * np.eye(len(features)))
        slopes, owners = inverse @ (features @ log_odds), rows.encoder.owners()
        for j in range(len(logs)):
            own = [k for k, used in enumerate(columns) if j in owners[used]]
            alone = np.linalg.solve(inverse[np.ix_(own, own)], slopes[own])
            logs[j] = np.quantile(np.abs(inverse[:, own] @ alone @ features), _QUANTILE)
    for shared in rows.encoder.sharing_summaries():
        logs[shared] = logs[shared].max(initial=0)
    strengths = pd.Series(np.exp(logs), pd.Index(rows.encoder.names, name="confounder"), name="L")
    return strengths.sort_values(ascending=False, kind="stable")


def _terms(sample: TrainingSet, target: Array) -> tuple[Array, list[Array]]:
    """Terms x rows, and the columns that each term is made of."""
    design = Design.of(sample, target)
    smooth = fit_smooth(design, target, GAUSSIAN)[0]
    basis = smooth.basis
    lines = [(j,) for j in design.ranked[: len(target) // 4]]
    terms = list(dict.fromkeys(smooth.selected + lines))
    column_of_atom = basis.columns[[*design.owners, *(j for j, _ in basis.knots)]]
    return evaluate(terms, basis.atoms(sample.X)), [column_of_atom[list(term)] for term in terms]
