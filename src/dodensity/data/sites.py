"""Confounders whose levels a held-out fold cannot learn, because they go with the clusters.

Such a level is a site: a hospital, a school, or a person in a panel. Folds keep clusters whole,
so a model never meets a scored row's site. It is given the site's averages instead.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from dodensity.arrays import Array
from dodensity.data.frames import combinations
from dodensity.data.kinds import is_category
from dodensity.data.roles import Roles

_FEW_CLUSTERS = 10  # in a level; with more, the training folds show it well enough
_MIN_SITES = 5  # that hold several clusters each, since they take the clusters' place


@dataclass(frozen=True)
class Sites:
    """The confounder that names the sites."""

    name: Hashable
    labels: tuple[Hashable, ...]  # the confounders that say which site it is, and nothing else
    hold_clusters: bool  # whether a site holds several clusters, and not one or part of one

    @property
    def columns(self) -> set[Hashable]:
        return {self.name, *self.labels}

    @classmethod
    def find(cls, frame: pd.DataFrame, roles: Roles, inflation: Array) -> Self | None:
        """Of several such columns, the finest."""
        if roles.cluster is None:
            return None
        clusters, found = pd.factorize(frame[roles.cluster])[0], {}
        for name in roles.confounders:
            column = frame[name]
            is_label = is_category(column) or column.equals(frame[roles.cluster])
            if is_label or _numbers_the_clusters(column, clusters, frame[list(roles.treatments)]):
                levels = pd.factorize(column, use_na_sentinel=False)[0]
                if (nesting := _nesting(levels, clusters, inflation)) is not None:
                    found[name] = (levels.max(), is_label, nesting)
        if not found:
            return None
        name = max(found, key=found.__getitem__)
        sites = pd.factorize(frame[name], use_na_sentinel=False)[0]
        labels = tuple(
            other
            for other, (_, is_label, _) in found.items()
            if is_label and _is_one_to_one(frame[other], sites)
        )
        return cls(name, labels, found[name][2] == "clusters within sites")


def _nesting(levels: Array, clusters: Array, inflation: Array) -> str | None:
    """How most rows' levels and clusters lie, if a fold would leave too little of a level."""
    if np.median(np.bincount(levels, inflation)[levels]) < 2:
        return None  # an identifier of rows
    pairs = np.unique(levels * (clusters.max() + 1) + clusters)
    of_pair = np.divmod(pairs, clusters.max() + 1)
    clusters_per_level = np.bincount(of_pair[0])[levels]
    if clusters_per_level.max() == 1:
        return "sites within clusters"
    typical = np.median(clusters_per_level)
    is_nested = np.median(np.bincount(of_pair[1])[clusters]) == 1
    if is_nested and typical <= _FEW_CLUSTERS and levels.max() + 1 >= max(typical, _MIN_SITES):
        return "clusters within sites"
    return "sites within clusters" if typical == 1 else None


def _numbers_the_clusters(column: pd.Series, clusters: Array, treatments: pd.DataFrame) -> bool:
    """Whether whole numbers that differ for every cluster are to be taken as their labels.

    They may also be a measurement, such as a hospital's beds. Adjusting for the cluster is then
    still valid, but costs the clusters that have only one arm.
    """
    if column.dtype.kind not in "fiu" or not _is_one_to_one(column, clusters):
        return False
    values = column.dropna().unique().astype(float)
    if len(values) < 2 or (values != np.round(values)).any():
        return False
    kinds = pd.Series(combinations(treatments)[0]).groupby(clusters).transform("nunique")
    # Measurements as close together as these would have given about so many ties.
    n_ties = len(values) ** 2 / (4 * np.subtract(*np.quantile(values, [0.75, 0.25])))
    return bool((kinds > 1).mean() > (0 if n_ties > 5 else 0.9))


def _is_one_to_one(column: pd.Series, codes: Array) -> bool:
    """Both are numbered in order of appearance, so they must agree."""
    return bool((pd.factorize(column, use_na_sentinel=False)[0] == codes).all())
