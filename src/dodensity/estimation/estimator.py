"""From fitted nuisances to the CDF under any intervention."""

from dataclasses import dataclass, field, replace

import numpy as np

from dodensity.arrays import effective_size
from dodensity.data.rows import Rows
from dodensity.errors import InputError
from dodensity.estimation.bandwidth import choose_kernel
from dodensity.estimation.grid import Grid
from dodensity.estimation.hidden import Tilt
from dodensity.estimation.influence import CdfEstimate, Method, Multipliers
from dodensity.estimation.nuisances import Nuisances
from dodensity.estimation.recalibration import RankTrend, Recalibration
from dodensity.estimation.scoring import Scoring
from dodensity.estimation.sums import Groups, GroupSums
from dodensity.treatments.overlap import Unsupported
from dodensity.treatments.population import Population
from dodensity.treatments.supported import supported_ranges
from dodensity.treatments.treatment import Intervention, Treatment
from dodensity.treatments.weights import Weigher, Weighting


@dataclass(frozen=True)
class Answer:
    grid: Grid
    cdf: CdfEstimate
    n_effective: float
    notes: list[str]


@dataclass
class Estimator:
    """Treatments differ only in how the model is corrected: by weights, or by a rank trend."""

    rows: Rows
    treatment: Treatment
    nuisances: Nuisances
    groups: Groups
    method: Method
    seed: int
    _trends: dict[tuple[int, bytes], RankTrend] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._multipliers = Multipliers((self.seed, 1), self.groups.count)
        self.scored = np.zeros(len(self.rows), bool)
        self.scored[np.concatenate(self.nuisances.scored)] = True
        kernels = {}
        if self.treatment.n_doses == 1:
            kernels = {
                code: choose_kernel(self.rows, self.treatment, self.nuisances, code)
                for code in self.treatment.dosed_arms()
            }
        chances, probe = self.nuisances.chances, self.nuisances.probe
        self._weigher = Weigher(self.rows, self.treatment, chances, probe, kernels, self.scored)

    def estimate(
        self, at: Intervention, population: Population, n_jobs: int | None, factor: float = 1
    ) -> Answer:
        """`factor` gives a bound under hidden confounding instead: see `Tilt`."""
        try:
            weighting, recalibration = self._prepare(at, population)
        except Unsupported as error:
            raise InputError(f"{error} {self._advice(at.code, population)}") from None
        if self.method == "plugin":
            recalibration = None
        dosed = at.code in self.treatment.dosed_arms()
        grid = Grid.over(self.rows.support, self.rows.outcome[weighting.weights != 0], coarse=dosed)
        sums = Scoring(
            self.rows,
            self.treatment,
            self.nuisances,
            self.groups,
            at,
            weighting,
            grid,
            recalibration,
            None if factor == 1 else self._tilt(at.code, population, factor),
        ).total(n_jobs)
        if recalibration:
            sums = sums.without_correction()
        cdf = self.with_errors(sums, at)
        return Answer(grid, cdf, effective_size(weighting.weights), weighting.notes)

    def with_errors(self, sums: GroupSums, at: Intervention) -> CdfEstimate:
        return CdfEstimate(sums, self.method, self._multipliers, at.code, self._position(at))

    def linear_weighting(self, at: Intervention, population: Population) -> Weighting:
        """Weights that carry any residual to the intervention; for a vector, a regression's."""
        weighting, recalibration = self._prepare(at, population)
        if recalibration is None:
            return weighting
        return replace(weighting, weights=weighting.weights * recalibration.pulls)

    def dose_ranges(
        self, code: int, position: int, population: Population
    ) -> list[tuple[float, float]]:
        return supported_ranges(
            self.treatment, code, position, lambda at: self.supports(at, population)
        )

    def widest_range(self, code: int, population: Population) -> tuple[float, float]:
        ranges, doses = self.dose_ranges(code, 0, population), self.treatment.doses
        if not ranges:
            raise InputError(self._advice(code, population))
        return max(ranges, key=lambda ends: ((doses >= ends[0]) & (doses <= ends[1])).sum())

    def supports(self, at: Intervention, population: Population) -> bool:
        try:
            self._prepare(at, population)
        except Unsupported:
            return False
        return True

    def _prepare(
        self, at: Intervention, population: Population
    ) -> tuple[Weighting, Recalibration | None]:
        weighting = self._weigher.weigh(at, population)
        if self.treatment.n_doses < 2:
            return weighting, None
        key = (at.code, population.key())
        if key not in self._trends:
            rng = np.random.default_rng([self.seed, 2])
            self._trends[key] = RankTrend.fit(
                self.rows, self.treatment, self.nuisances, weighting.weights, rng
            )
        return weighting, self._trends[key].at(at, weighting.members)

    def _tilt(self, code: int, population: Population, factor: float) -> Tilt:
        chances = self.nuisances.chances.propensities * population.included_arms
        own_share = chances[:, code] / np.maximum(chances.sum(1), 1e-300)
        return Tilt(factor, self.treatment.arms.codes == code, own_share)

    def _position(self, at: Intervention) -> float:
        """How far along its range a lone dose is, from 0 to 1."""
        return float(np.mean(self.treatment.doses < at.doses)) if self.treatment.n_doses == 1 else 0

    def _advice(self, code: int, population: Population) -> str:
        treatment, parts = self.treatment, []
        for position, name in enumerate(treatment.dose_names):
            ranges = [
                f"{a:.10g} to {b:.10g}" for a, b in self.dose_ranges(code, position, population)
            ]
            if ranges:
                zero = ["0"] * treatment.zero_is_an_arm
                parts.append(f"{' and '.join(zero + ranges)} for {name!r}")
        if not parts:
            return (
                "No dose that was tried is supported. Check that no dose follows from the "
                "confounders or from another dose, or narrow the population with among=."
            )
        others = ", each with the other doses at their medians" if treatment.n_doses > 1 else ""
        return f"The supported range is {'; '.join(parts)}{others}."
