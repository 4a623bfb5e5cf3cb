"""The rows of a large table, with what the sample's models say of them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from dodensity.arrays import Array
from dodensity.data.rows import Schema
from dodensity.data.sampling import Sampler, hashed, unit_keys
from dodensity.estimation.block import Block
from dodensity.estimation.cross_fit import CrossFit
from dodensity.estimation.folds import Folds
from dodensity.estimation.nuisances import Nuisances
from dodensity.estimation.sums import Groups
from dodensity.treatments.raking import Raking
from dodensity.treatments.treatment import Treatment


@dataclass(frozen=True)
class Packer:
    """Extends what was fitted on a sample to any of the table's rows."""

    schema: Schema
    treatment: Treatment  # without rows
    cross_fit: CrossFit
    sampler: Sampler
    keys: Array  # of the sample's units, in increasing order
    folds: Folds  # of those units
    groups: Groups  # of those units
    raking: Raking | None = None

    @classmethod
    def of(cls, frame: pd.DataFrame, sample: Block, cross_fit: CrossFit, sampler: Sampler) -> Self:
        schema = sample.rows.schema
        keys, firsts = np.unique(unit_keys(frame, schema.cluster), return_index=True)
        folds = Folds(sample.nuisances.folds[firsts], len(cross_fit.fits))
        groups = replace(sample.groups, of_row=sample.groups.of_row[firsts])
        return cls(schema, sample.treatment.without_rows(), cross_fit, sampler, keys, folds, groups)

    def block(self, frame: pd.DataFrame, inflation: Array | None = None) -> Block:
        """A unit outside the sample takes the fold and the group of a random one within."""
        rows, keys = self.schema.read(frame, inflation), unit_keys(frame, self.schema.cluster)
        treatment = self.treatment.of_other(rows)
        found = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        donors = (hashed(keys, self.sampler.seed, 8) % np.uint64(len(self.keys))).astype(int)
        donors = np.where(self.keys[found] == keys, found, donors)
        folds = replace(self.folds, of_row=self.folds.of_row[donors])
        groups = replace(self.groups, of_row=self.groups.of_row[donors])
        nuisances = self.cross_fit.apply(rows, treatment, folds)
        return Block(rows, treatment, nuisances, groups).raked(self.raking)

    def packed(self, frame: pd.DataFrame) -> "Packed | None":
        if not len(frame):
            return None
        block = self.block(frame)
        return Packed(frame, self.schema, self.treatment, block.nuisances, block.groups)


@dataclass(frozen=True)
class Packed:
    """A block between questions. Encoding it anew is quick, and saves a copy of the table."""

    frame: pd.DataFrame
    schema: Schema
    treatment: Treatment
    nuisances: Nuisances
    groups: Groups

    def unpacked(self) -> Block:
        rows = self.schema.read(self.frame)
        return Block(rows, self.treatment.of_other(rows), replace(self.nuisances), self.groups)

    def raked(self, raking: Raking) -> Self:
        return replace(self, nuisances=self.unpacked().raked(raking).nuisances)

    def __sizeof__(self) -> int:
        """By which Dask decides what to spill to disk."""
        return int(self.frame.memory_usage().sum()) + self.nuisances.chances.dose_ratios.nbytes
