"""Answers for single rows, from the models of all folds and repeats. They have no intervals."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy.optimize import brentq

from dodensity.arrays import Array
from dodensity.engine.run import Engine
from dodensity.errors import InputError
from dodensity.estimands.cdf import Cdf
from dodensity.estimands.conditional_effects import EffectModel
from dodensity.interventions.arm import Arm
from dodensity.interventions.parsing import at_doses
from dodensity.interventions.per_row import Assigned
from dodensity.interventions.population import Population
from dodensity.nuisances.outcome import outcome_models
from dodensity.results import Conditional
from dodensity.threads import single_threaded

_CHECKED_ROWS = 2000  # on which prediction regions are calibrated


def conditional_laws(
    engine: Engine, outcome: int | None, asked: Assigned, is_own: bool
) -> Conditional:
    """`is_own` says that the rows asked about are the study's."""
    samples = engine.samples(outcome=outcome)
    rows, models = samples[0].rows, [model for own in samples for model in outcome_models(own)]
    most = _CHECKED_ROWS // len(models) + 1
    checked = [rows.typical(index, most) for own in samples for index in own.by_fold(rows.observed)]
    return Conditional(
        rows.roles.outcomes,
        rows.supports,
        models,
        asked,
        [(Assigned.as_observed(rows, index), rows.outcomes[index]) for index in checked],
        engine.settings.seed,
        engine.n_jobs,
        is_own or any(getattr(model, "keeps_rows", True) for model in models),
    )


def conditional_effects(
    engine: Engine, outcome: int | None, first: Assigned, second: Assigned
) -> Array:
    """Each treatment's expected outcomes are shifted, so that they average to the study's mean."""
    asked, support = (first, second), engine.samples(outcome=outcome)[0].rows.support
    means = _means(engine, outcome, asked)
    for own, assigned in zip(means, asked, strict=True):
        for code in (
            np.unique(assigned.codes).tolist() if engine.settings.method != "plugin" else ()
        ):
            doses = assigned.doses[rows := assigned.codes == code]
            if (doses == doses[0]).all():
                at = at_doses(engine.rows.treatment, code, doses[0])
                key = (_shift, at, outcome)
                own[rows] += engine.cache.get(key, partial(_shift, engine, outcome, at))
    return np.subtract(*np.clip(means, support.low, support.high))


def _means(engine: Engine, outcome: int | None, asked: Sequence[Assigned]) -> Array:
    samples, n_jobs = engine.samples(outcome=outcome), engine.n_jobs
    with single_threaded():
        models = [own.once(EffectModel, partial(EffectModel.fit, own, n_jobs)) for own in samples]
    return np.mean([model.means(asked, n_jobs) for model in models], axis=0)


def _shift(engine: Engine, outcome: int | None, at: Arm) -> float:
    """What takes the rows' expected outcomes to the mean under `do`, or 0 if that is refused."""
    rows = engine.samples(outcome=outcome)[0].rows
    try:
        wanted = engine.ask(Cdf(at, Population.of(None, rows), outcome)).mean().value
    except InputError:
        return 0
    codes, doses = np.full(len(rows), at.key), np.tile(at.doses, (len(rows), 1))
    everyone = Assigned(rows.treatment, rows.encoder, rows.confounders, codes, doses)
    means, low, high = _means(engine, outcome, [everyone])[0], rows.support.low, rows.support.high

    def excess(shift: float) -> float:
        return np.average(np.clip(means + shift, low, high), weights=rows.weights) - wanted

    ends = low - means.max(), high - means.min()
    if excess(ends[0]) * excess(ends[1]) >= 0:  # the mean is at an end of the range
        return min(ends, key=lambda end: abs(excess(end)))
    return brentq(excess, *ends, xtol=1e-12 * (high - low))
