"""Distributions of a standardised outcome, as histograms on fixed cells that cover the line."""

from dataclasses import dataclass

import numpy as np

from dodensity.arrays import Array, cached_chunks

_SCALE = 4.0  # `squash` is nearly linear for scores well below this


def squash(u: Array) -> Array:
    """u / sqrt(u^2 + 16), which maps the line to (-1, 1). Equal cells there widen in the tails."""
    root = u * u  # in place from here on: this runs on every row and cell
    root += _SCALE**2
    np.sqrt(root, out=root)
    return np.divide(u, root, out=root)


def unsquash(squashed: Array) -> Array:
    squashed = np.clip(squashed, -1 + 1e-12, 1 - 1e-12)
    return _SCALE * squashed / np.sqrt(1 - squashed**2)


def centres(n_cells: int) -> Array:
    """The score in the middle of each cell."""
    return unsquash((2 * np.arange(n_cells) + 1) / n_cells - 1)


def edges(n_cells: int) -> Array:
    """The scores between the cells."""
    return unsquash(2 * np.arange(1, n_cells) / n_cells - 1)


def cell_of(u: Array, n_cells: int) -> Array:
    return _positions(u, n_cells).astype(np.intp)


def tails(n_cells: int) -> Array:
    """The cell probabilities of a heavy-tailed distribution, mixed in so that no density is 0."""
    masses = 1 - squash(centres(n_cells)) ** 2
    return masses / masses.sum()


def _positions(u: Array, n_cells: int) -> Array:
    position = squash(u)
    position += 1
    position *= n_cells / 2 * (1 - 1e-15)  # so that the top falls in the last cell
    return position


@dataclass(frozen=True)
class Histograms:
    """Distributions on [0, cells), uniform within each cell: one for all rows, or one per row."""

    masses: Array  # (1 or rows) x cells, positive

    def cdf(self, position: Array) -> Array:
        """The CDF at these positions, which it overwrites."""
        if len(position) < len(self.masses):
            position = np.repeat(position, len(self.masses), 0)
        if len(self.masses) == 1:
            return self._cdf(position)
        for rows in cached_chunks(len(position), position.shape[1] + self.masses.shape[1]):
            Histograms(self.masses[rows])._cdf(position[rows])
        return position

    def _cdf(self, position: Array) -> Array:
        whole = np.floor(position)
        position -= whole
        cell = self._flat(whole.astype(np.intp))
        position *= self.masses.take(cell)
        position += (self.masses.cumsum(1) - self.masses).take(cell)
        return position

    def log_density(self, position: Array) -> Array:
        return np.log(self.masses.take(self._flat(position.astype(np.intp))))

    def quantile(self, p: Array) -> Array:
        n_rows, n_cells = self.masses.shape
        cumulative = self.masses.cumsum(1)
        # Rows are set 2 apart, so that one search serves them all.
        rows = np.arange(n_rows)[:, None]
        cell = np.searchsorted((cumulative + 2 * rows).ravel(), p + 2 * rows) - n_cells * rows
        cell = np.minimum(cell, n_cells - 1)
        flat = self._flat(cell)
        return cell + 1 - np.clip((cumulative.take(flat) - p) / self.masses.take(flat), 0, 1)

    def _flat(self, cell: Array) -> Array:
        n_rows, n_cells = self.masses.shape
        return cell if n_rows == 1 else cell + n_cells * np.arange(n_rows)[:, None]


@dataclass(frozen=True)
class CellLaws:
    """Histograms on equal cells of the squashed score, so that the CDF needs no search."""

    masses: Array  # (1 or rows) x cells

    def cdf(self, y: Array) -> Array:
        return Histograms(self.masses).cdf(_positions(y, self.masses.shape[1]))

    def logpdf(self, y: Array) -> Array:
        n_cells = self.masses.shape[1]
        log_slope = np.log(_SCALE**2 * n_cells / 2) - 1.5 * np.log(_SCALE**2 + y * y)
        return Histograms(self.masses).log_density(_positions(y, n_cells)) + log_slope

    def quantile(self, p: Array) -> Array:
        return unsquash(2 * Histograms(self.masses).quantile(p) / self.masses.shape[1] - 1)
