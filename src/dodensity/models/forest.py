"""Random forests for conditional density estimation (RFCDE)."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.sparse import csr_array, vstack
from sklearn.tree import DecisionTreeRegressor

from dodensity.arrays import Array, Rng, effective_size, thinned
from dodensity.models.base import ConditionalDensity
from dodensity.models.cells import CellLaws, cell_of, tails
from dodensity.models.transform import Scored

_CELLS, _LEVELS = 256, 64
_BANDWIDTHS = np.geomspace(0.5, 16, 8)  # in cells
_TUNING_ROWS = 500
_TREE_ROWS = 15_000  # drawn for each tree, so that time grows no faster than the rows


class Forest(ConditionalDensity):
    """RFCDE: a kernel density estimate of y, weighted by shared leaves of a random forest.

    The weights are those of a quantile regression forest (Meinshausen, 2006), but splits minimise
    the squared error of the density. In a cosine basis of y that is a multi-output regression, so
    the trees are scikit-learn's. Each is grown on at most about 15,000 rows.

    Parameters
    ----------
    n_estimators, max_features
        As in `sklearn.ensemble.RandomForestRegressor`.
    min_samples_leaf
        About the fewest bootstrap draws that a leaf may hold.
    n_basis
        The number of cosines, counting the constant.
    random_state
        Fixes the bootstrap and the breaking of ties.

    References
    ----------
    Pospisil and Lee (2018), "RFCDE: Random Forests for Conditional Density Estimation".

    Examples
    --------
    >>> import numpy as np, dodensity as dd
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(1000, 2))
    >>> model = dd.models.Forest().fit(X, 2 * X[:, 0] + rng.normal(size=1000))
    >>> model.quantile([[1, 0]], 0.5).round()
    array([2.])
    """

    keeps_rows = True

    def __init__(
        self,
        *,
        n_estimators: int = 100,
        max_features: float | str = 1.0,
        min_samples_leaf: int = 20,
        n_basis: int = 15,
        random_state: int | None = 0,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.min_samples_leaf = min_samples_leaf
        self.n_basis = n_basis
        self.random_state = random_state

    def _fit_scores(self, scored: Scored, rng: Rng) -> Leaves:
        sample, scores = scored.design.sample, scored.scores
        levels = np.linspace(0, 1, _LEVELS + 1)[1:-1]
        cuts = [_cuts(column, levels) for column in sample.X.T]
        X, cells = _ranks(sample.X, cuts), cell_of(scores, _CELLS)
        y = scored.transform.inverse(scores)
        rescaled = (y - y.min()) / np.ptp(y)
        cosines = np.cos(np.pi * rescaled[:, None] * np.arange(1, self.n_basis))
        units, unit_of_row = np.unique(sample.units, return_inverse=True)
        tuning = thinned(np.arange(len(X)), _TUNING_ROWS)
        n_draws = min(len(units), max(len(units) * _TREE_ROWS // len(X), 30))
        trees, histograms, out_of_bag = [], [], []
        for _ in range(self.n_estimators):
            # Whole units are resampled, so that the bandwidth is tuned on unseen ones.
            drawn = np.bincount(rng.integers(len(units), size=n_draws), minlength=len(units))
            weights = sample.weights * drawn[unit_of_row]
            tree = DecisionTreeRegressor(
                max_features=self.max_features,
                # scikit-learn counts a row once, however often it was drawn.
                min_samples_leaf=int(
                    np.ceil(self.min_samples_leaf * np.count_nonzero(drawn) / n_draws)
                ),
                random_state=int(rng.integers(2**31)),
            ).fit(X, cosines, sample_weight=weights, check_input=False)
            leaves, n_nodes = tree.apply(X, check_input=False), tree.tree_.node_count
            shares = weights / np.bincount(leaves, weights)[leaves]
            trees.append(tree)
            histograms.append(csr_array((shares, (leaves, cells)), (n_nodes, _CELLS)))
            out_of_bag.append(weights[tuning] == 0)
        forest = Leaves(cuts, trees, vstack(histograms, "csr"), 0, effective_size(sample.weights))
        out_of_bag_histograms = forest.histograms(sample.X[tuning], np.transpose(out_of_bag))

        def likelihood(bandwidth: float) -> float:
            masses = replace(forest, bandwidth=bandwidth).smoothed(out_of_bag_histograms)
            own = masses[np.arange(len(tuning)), cells[tuning]]
            return float(np.average(np.log(own), weights=sample.weights[tuning]))

        # A heuristic against overdispersion: the narrowest bandwidth within 0.04 nats of the best.
        likelihoods = np.array([likelihood(bandwidth) for bandwidth in _BANDWIDTHS])
        enough = likelihoods >= likelihoods.max() - 0.04
        return replace(forest, bandwidth=_BANDWIDTHS[enough][0])


@cache
def _kernel(bandwidth: float) -> Array:
    return gaussian_filter1d(np.eye(_CELLS), bandwidth)


def _cuts(column: Array, levels: Array) -> Array:
    """Where a column may be split. Trees sort a few distinct values twice as fast as many."""
    values = np.unique(column)
    return values[:-1] if len(values) <= _LEVELS else np.unique(np.quantile(column, levels))


def _ranks(X: Array, cuts: list[Array]) -> Array:
    ranks = [np.searchsorted(own, column) for own, column in zip(cuts, X.T, strict=True)]
    return np.column_stack(ranks or [np.zeros(len(X))]).astype(np.float32)


@dataclass(frozen=True)
class Leaves:
    cuts: list[Array]
    trees: list[DecisionTreeRegressor]
    by_node: csr_array  # the nodes of all trees x cells: each leaf's histogram of the score
    bandwidth: float
    n_effective: float

    def at(self, X: Array) -> CellLaws:
        return CellLaws(self.smoothed(self.histograms(X, np.ones((len(X), len(self.trees))))))

    def histograms(self, X: Array, votes: Array) -> Array:
        """Rows x cells, averaged over the trees that `votes` (rows x trees) marks."""
        X = _ranks(X, self.cuts)
        firsts = np.cumsum([0, *(tree.tree_.node_count for tree in self.trees[:-1])])
        nodes = np.column_stack([tree.apply(X, check_input=False) for tree in self.trees]) + firsts
        shares = votes / np.maximum(votes.sum(1, keepdims=True), 1)
        starts = np.arange(len(X) + 1) * len(self.trees)
        reached = csr_array(
            (shares.ravel(), nodes.ravel(), starts), (len(X), self.by_node.shape[0])
        )
        return (reached @ self.by_node).toarray()

    def smoothed(self, histograms: Array) -> Array:
        masses = histograms @ _kernel(self.bandwidth) + tails(_CELLS) / self.n_effective
        return masses / masses.sum(1, keepdims=True)
