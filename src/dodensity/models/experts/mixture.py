"""A mixture of experts on top of the location and spread learners.

Fitted to the outcome itself, the learners estimate a mean that may lie between two modes. So they
are fitted again to what the components have in common, and the experts take that as a feature.
"""

from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np

from dodensity.arrays import Array, Rng, thinned
from dodensity.learners import (
    GAUSSIAN,
    Design,
    Spread,
    Stack,
    fit_smooth,
    fit_spread,
    fit_stack,
)
from dodensity.learners.basis import Basis, Term, evaluate
from dodensity.models.experts.em import Data, Experts, Fit, Priors, evaluated, fit_experts, improve
from dodensity.models.experts.search import grow
from dodensity.models.location_scale import LocationScale

_SEARCH_ROWS = 3000
_MAX_COLUMNS, _MAX_NONLINEAR = 12, 16


@dataclass(frozen=True)
class Features:
    """Simple terms; then each outcome's location, its selected nonlinear terms, and its spread."""

    basis: Basis
    terms: list[Term]
    locations: list[Stack]
    scales: list[Spread]
    nonlinear: list[list[Term]]
    scaled: bool  # whether the noise follows the spreads

    @classmethod
    def of(cls, design: Design, starts: list[LocationScale], scaled: bool) -> Self:
        smooths = [start.location.smooth for start in starts]
        used = [
            design.owners[a]
            for s in smooths
            for t in s.selected
            for a in t
            if a < len(design.owners)
        ]
        ranked = [int(j) for j in dict.fromkeys(used + design.ranked) if j not in design.treatments]
        terms: list[Term] = [(), *((j,) for j in design.treatments + ranked[:_MAX_COLUMNS])]
        if len(doses := [j for j in design.treatments if not design.binary[j]]) == 1:
            terms += [(atom,) for atom in design.family_of(doses[0])[1:5]]
        terms += [tuple(sorted(pair)) for pair in product(design.treatments, ranked[:4])][:8]
        nonlinear, seen = [], set(terms)
        for smooth in smooths:
            nonlinear.append(
                [t for t in smooth.selected if t not in seen][: 1 + _MAX_NONLINEAR // len(starts)]
            )
            seen.update(t for t in nonlinear[-1] if max(t) < len(design.owners))
        locations, scales = [s.location for s in starts], [s.scale for s in starts]
        return cls(design.basis, terms, locations, scales, nonlinear, scaled)

    def at(self, X: Array) -> tuple[Array, Array, Array]:
        """Features x rows; then outcomes x rows of the locations, and of the noise's scales."""
        blocks, centres, spreads = [evaluate(self.terms, self.basis.atoms(X))], [], []
        for location, scale, nonlinear in zip(
            self.locations, self.scales, self.nonlinear, strict=True
        ):
            atoms = location.smooth.basis.atoms(X)
            centres.append(location.predict(atoms))
            spreads.append(scale.predict(atoms) / scale.typical)
            blocks += [centres[-1], evaluate(nonlinear, atoms)]
            blocks += [spreads[-1] - 1] * (scale.log_ratio is not None)
        return np.vstack(blocks), np.array(centres), np.array(spreads) ** self.scaled


@dataclass(frozen=True)
class Mixture:
    features: Features
    experts: Experts

    def at(self, X: Array) -> tuple[Array, Array, Array]:
        """Log shares (components x rows), means (components x outcomes x rows) and noise scales."""
        features, _, scales = self.features.at(X)
        return self.experts.log_shares(features), self.experts.means(features), scales


def fit_mixture(
    design: Design,
    Y: Array,
    starts: list[LocationScale],
    max_components: int,
    patience: int,
    rng: Rng,
) -> tuple[Mixture, Data, Fit]:
    """The mixture, its training data and its last EM state. `Y` is outcomes x rows."""
    sample = design.sample
    weights, few = sample.information(Y[0]), thinned(np.arange(Y.shape[1]), _SEARCH_ROWS)

    def prepared(starts: list[LocationScale], scaled: bool) -> tuple[Features, Data]:
        features = Features.of(design, starts, scaled)
        values, centres, _ = features.at(sample.X)
        # Residuals must be held-out ones. But a held-out location would leak as a feature: its
        # difference from the in-sample one reveals the row's residual. So the outcomes are shifted
        # by that difference instead.
        moved = Y + centres - [start.centres for start in starts]
        scales = np.array([start.spreads / start.scale.typical for start in starts]) ** scaled
        return features, Data(values, 1 + len(design.treatments), moved, scales, weights)

    # The fitted spread may reflect the noise or the gap between modes, so try with and without it.
    trials = []
    for scaled in {False, any(start.scale.log_ratio for start in starts)}:
        features, data = prepared(starts, scaled)
        single = fit_experts(data.take(few), np.ones((1, len(few))), Priors.vague(data), 8)
        trials.append(
            (features, data, grow(data.take(few), single, min(max_components, 2), 1, rng))
        )
    features, data, fit = max(trials, key=lambda trial: trial[2].score)
    fit = evaluated(data, grow(data.take(few), fit, max_components, patience, rng))

    if len(fit.memberships) > 1:
        starts = [_common_part(design, data, fit, Y[j], j, rng) for j in range(len(Y))]
        new_features, new_data = prepared(starts, True)
        some = new_data.take(few)
        refit = fit_experts(some, fit.memberships[:, few], Priors.vague(some), 20)
        refit = evaluated(new_data, grow(some, refit, max_components, 1, rng))
        if refit.score > fit.score:
            features, data, fit = new_features, new_data, refit
    fit = improve(data, replace(fit, score=-np.inf, priors=fit.priors.floored()), 15)
    return Mixture(features, fit.experts), data, fit


def _common_part(design: Design, data: Data, fit: Fit, y: Array, j: int, rng: Rng) -> LocationScale:
    """The learners' fit to outcome j, less what is particular to each row's component."""
    experts = fit.experts
    residuals, variances = y - experts.means(data.features)[:, j], experts.variances[:, [j]]
    precisions = fit.memberships / variances
    shared = experts.shared[j] @ data.features
    target = shared + (precisions * residuals).sum(0) / precisions.sum(0)
    precision = precisions.sum(0) / data.scales[j] ** 2
    precision = 1 / (1 / precision + 0.2 / np.median(precision))
    smooth, held_out = fit_smooth(design, target, GAUSSIAN, precision=precision / precision.mean())
    location, centres = fit_stack(design, target, GAUSSIAN, smooth, held_out, rng)
    sizes = (fit.memberships * np.abs(residuals + shared - centres) / np.sqrt(variances)).sum(0)
    return LocationScale(location, centres, *fit_spread(design, sizes))
