"""The checks of a study, as tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from dodensity.arrays import Array
from dodensity.diagnostics import weights
from dodensity.diagnostics.balance import COLUMNS, balance_tables
from dodensity.diagnostics.calibration import (
    outcome_calibration,
    propensity_calibration,
    randomised_ranks,
)
from dodensity.diagnostics.verdict import Finding, findings_of, in_words
from dodensity.engine.run import Engine
from dodensity.errors import InputError
from dodensity.estimands.cdf import Cdf, uncorrected_cdf
from dodensity.results.context import spelt
from dodensity.results.display import Displayed
from dodensity.threads import single_threaded

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CORRECTION = ["treatment", "mean_shift", "in_std", "largest_cdf_shift"]


@dataclass(frozen=True, repr=False, eq=False)
class Diagnostics(Displayed):
    """Checks of overlap, balance and calibration. `Study.diagnostics` returns it.

    It prints as its `verdict`. The attributes are the tables behind that.

    Attributes
    ----------
    overlap
        For each treatment, or NaN if `do` refuses it: the `rows` and `clusters` that get a weight;
        their `effective_size`; the `mean_weight` before normalising, which should be near 1; the
        `largest_share` of the weight that one row has; the `unsupported` share of the population;
        and `largest_influence`, the largest share that one row has in the variance of the weighted
        mean outcome.
    balance
        For each treatment, and each confounder, square or product: its standardised mean difference
        from the population `before` and `after` weighting, and the latter's `z`. `error_z` tests
        whether the outcome model's errors depend on the term. Bias needs both.
    propensity, outcome_model
        Calibration on held-out rows: the `predicted` and `observed` shares that received a
        treatment, and that lie below a quantile of the model.
    correction
        How far the doubly robust correction moves the model's mean (`mean_shift`, and `in_std` in
        standard deviations) and its CDF (`largest_cdf_shift`).
    notes
        Every warning and refusal.

    Examples
    --------
    >>> import dodensity as dd
    >>> data = dd.data.nhefs().dropna()
    >>> study = dd.fit(data, outcome="wt82_71", treatment="qsmk", confounders=["age"])
    >>> checks = study.diagnostics()
    >>> checks.overlap.rows.tolist()
    [1163, 403]
    >>> checks.findings[0].topic, checks.findings[0].passed
    ('Overlap', True)
    """

    overlap: pd.DataFrame
    balance: pd.DataFrame
    propensity: pd.DataFrame
    outcome_model: pd.DataFrame
    correction: pd.DataFrame
    notes: tuple[str, ...]

    @property
    def passed(self) -> bool:
        """Whether no check found a problem."""
        return all(finding.passed for finding in self.findings)

    @property
    def verdict(self) -> str:
        """A line for each check, in plain words."""
        return in_words(self.findings)

    def plot(self, ax: "Axes | None" = None) -> Array:
        """Draw covariate balance, and the calibration of the propensity and the outcome model.

        Parameters
        ----------
        ax
            Axes to divide into three. By default a new figure.

        Returns
        -------
        numpy.ndarray
            The three axes, in that order.
        """
        from dodensity.plots import plot_diagnostics

        return plot_diagnostics(self, ax)

    def _display(self) -> tuple[str, None]:
        return self.verdict, None

    @cached_property
    def findings(self) -> list[Finding]:
        """The `topic` of each check, whether it `passed`, and its `text`."""
        tables = (self.overlap, self.balance, self.propensity, self.outcome_model, self.correction)
        return findings_of(*tables)


def diagnose(engine: Engine, estimands: Sequence[Cdf]) -> Diagnostics:
    """Checks estimands of one population and outcome, with the models of the first repeat."""
    population, seed = estimands[0].population, engine.settings.seed
    engine.fit(nuisance for estimand in estimands for nuisance in estimand.nuisances)
    sample = engine.samples(population, estimands[0].outcome)[0]
    everyone = sample.everyone
    ranks = randomised_ranks(everyone, seed)
    own = ranks if sample.held_out is everyone.held_out else randomised_ranks(sample, seed)
    errors = np.nan_to_num(ndtri(np.clip(own, 1e-3, 1 - 1e-3)))
    overlap: list[tuple[Any, ...]] = []
    weightings, correction, notes = [], [], list(engine.notes)
    for estimand in estimands:
        label = spelt(estimand.at.label)
        try:
            weighting = estimand.at.plan(sample, population)
            if engine.settings.method == "aipw":
                correction.append((label, *_correction(engine, estimand)))
        except InputError as error:
            overlap.append((label, *[np.nan] * len(weights.COLUMNS)))
            notes.append(str(error))
            continue
        figures, found = weights.weight_checks(engine, sample, weighting)
        overlap.append((label, *figures))
        notes += found
        weightings.append(weighting)
    with single_threaded():
        balance = [
            (spelt(own.at.label), *row)
            for own, table in zip(
                weightings, balance_tables(sample, weightings, errors), strict=True
            )
            for row in table.itertuples(index=False)
        ]
    return Diagnostics(
        pd.DataFrame(overlap, columns=["treatment", *weights.COLUMNS]),
        pd.DataFrame(balance, columns=["treatment", *COLUMNS]),
        propensity_calibration(everyone),
        outcome_calibration(everyone, ranks),
        pd.DataFrame(correction, columns=_CORRECTION),
        tuple(dict.fromkeys(notes)),
    )


def _correction(engine: Engine, estimand: Cdf) -> tuple[float, float, float]:
    """The figures named in `_CORRECTION`, after the treatment."""
    law, plain = engine.ask(estimand), uncorrected_cdf(engine, estimand)
    cdf, centres = law._cdf, law._grid.centres
    masses, shift = np.diff(cdf, prepend=0), np.diff(cdf - plain, prepend=0) @ centres
    spread = np.sqrt(masses @ (centres - masses @ centres) ** 2)
    return float(shift), shift / (spread or np.inf), np.abs(cdf - plain).max()
