"""Boosted trees as tables of bit masks, which predict several times faster than walking the trees.

Each split that a row passes on the right rules out the leaves on its left, and the row ends in the
first leaf that remains. This is QuickScorer (Lucchese and others, 2015), for all trees at once.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from dodensity.arrays import Array, chunks
from dodensity.learners.trees import lightgbm

_MAX_LEAVES = 32
_ALL = 2**_MAX_LEAVES - 1
_CACHED_MASKS = 100_000
_FEW_CUTS = 100


@dataclass(frozen=True)
class Ensemble:
    tables: list[tuple[int, Array, Array]]  # a column, its cuts, and (cuts passed) x trees of masks
    leaves: Array  # trees x leaves

    @classmethod
    def of(cls, boosters: list[lightgbm.Booster]) -> Self:
        """The ensemble that predicts the boosters' mean."""
        trees = [tree for booster in boosters for tree in booster.dump_model()["tree_info"]]
        leaves, splits = np.zeros((len(trees), _MAX_LEAVES)), defaultdict(list)

        def visit(node: dict[str, Any], tree: int, first: int) -> int:
            """Numbers the leaves from the left, and returns the next number."""
            if "leaf_value" in node:
                leaves[tree, first] = node["leaf_value"]
                return first + 1
            middle = visit(node["left_child"], tree, first)
            mask = _ALL ^ (2**middle - 2**first)
            splits[node["split_feature"]].append((node["threshold"], tree, mask))
            return visit(node["right_child"], tree, middle)

        for k, tree in enumerate(trees):
            visit(tree["tree_structure"], k, 0)
        tables = [(column, *_table(own, len(trees))) for column, own in splits.items()]
        return cls(tables, leaves / len(boosters))

    def predict(self, X: Array) -> Array:
        """The raw score of each row. `X` must be finite."""
        starts = _MAX_LEAVES * np.arange(len(self.leaves))
        passed = [_n_below(cuts, X[:, column]) for column, cuts, _ in self.tables]
        sums = np.empty(len(X))
        for rows in chunks(len(X), _CACHED_MASKS // len(starts) + 1):
            masks = np.full((len(sums[rows]), len(starts)), _ALL, np.uint32)
            for (_, _, table), own in zip(self.tables, passed, strict=True):
                masks &= table.take(own[rows], axis=0)
            firsts = np.bitwise_count(~masks & (masks - 1))
            sums[rows] = self.leaves.take(firsts + starts).sum(1)
        return sums


def _n_below(cuts: Array, x: Array) -> Array:
    """Comparing with every cut beats a binary search, whose branches cannot be predicted."""
    if len(cuts) > _FEW_CUTS:
        return np.searchsorted(cuts, x)
    is_below = cuts[:, None] < np.ascontiguousarray(x, float)
    return is_below.view(np.uint8).sum(0, np.uint8)


def _table(splits: list[tuple[float, int, int]], n_trees: int) -> tuple[Array, Array]:
    thresholds, trees, masks = zip(*splits, strict=True)
    cuts, positions = np.unique(thresholds, return_inverse=True)
    table = np.full((len(cuts) + 1, n_trees), _ALL, np.uint32)
    np.bitwise_and.at(table, (positions + 1, list(trees)), np.array(masks, np.uint32))
    return cuts, np.bitwise_and.accumulate(table)
