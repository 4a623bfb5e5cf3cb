"""Figure 3 of Ndiaye, Meziani and Olteanu: true, observational and estimated densities."""

import argparse

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import norm

from benchmarks.common import fit_simulated
from benchmarks.dose_scenarios import scenario_named
from benchmarks.paper_table import METHODS, N_ROWS, SIZES
from dodensity.plots import plot_overlay


def observational(scenario, level):
    """Everything is jointly normal, so least squares on a huge sample gives p(y | T = level)."""
    _, t, y = scenario.draw(200_000, 0)
    slopes, (squares,), *_ = np.linalg.lstsq(t, y)
    return norm(level @ slopes, np.sqrt(squares / len(y)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", nargs="?", default="docs/models.png")
    figure = Figure(figsize=(12, 4.2), layout="constrained")
    for size, ax in zip(SIZES, figure.subplots(1, 2), strict=True):
        scenario = scenario_named(f"gaussian_{size}")
        table, level = scenario.table(N_ROWS, 0), scenario.levels[0]
        names = [name for name in METHODS if name != "MCD"]
        estimates = {name: fit_simulated(table, **METHODS[name]).do(level) for name in names}
        truth = norm(*norm.fit(scenario.truth(level, 200_000, 0)))
        plot_overlay(
            estimates, truth=truth.pdf, observational=observational(scenario, level).pdf, ax=ax
        )
        ax.set_title("{} confounders, {} doses".format(*size.split("_")), loc="left")
    figure.savefig(parser.parse_args().path, dpi=100)
