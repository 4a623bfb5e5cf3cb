"""Accuracy and coverage with one dose or several. A refusal counts as not covering.

A name such as gaussian_10_3_fresh draws new parameters for every fifth run.
"""

import argparse

import numpy as np

import dodensity as dd
from benchmarks.common import fit_simulated, holds, run_all, show
from benchmarks.dose_scenarios import scenario_named
from benchmarks.yardsticks import least_squares_cdfs, truth_of

NAMES = [f"gaussian_{size}{draw}" for size in ("10_3", "100_10") for draw in ("", "_fresh")]
NAMES += ["dose_response", "colangelo_lee", "heaped", "curved"]


def run(family, seed):
    name = family.replace("fresh", str(1 + seed // 5))
    scenario, linear = scenario_named(name), name.startswith("gaussian")
    truth, n = truth_of(name, batches=8), 1000 if linear else 2000
    study = fit_simulated(scenario.table(n, seed))
    try:
        curve = study.curve(scenario.levels)
    except dd.InputError:
        return {"scenario": family, "refused": 1, "CDF band": 0, "mean-curve band": 0}
    cdfs = [law.cdf(truth.grid) for law in curve.distributions]
    row = {"scenario": family, "refused": 0, "W1": truth.wasserstein([cdf.value for cdf in cdfs])}
    bands = [law.cdf(truth.grid[::5]).band() for law in curve.distributions]
    row["CDF band"] = np.mean(list(map(holds, bands, truth.cdfs[:, ::5])))
    row["mean-curve band"] = holds(curve.mean().band(), truth.means)
    if linear:
        row["least squares W1"] = truth.wasserstein(least_squares_cdfs(name, n, seed, truth.grid))
    return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", default=NAMES)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=0)
    args = parser.parse_args()
    seeds = range(args.first_seed, args.first_seed + args.runs)
    runs = run_all(run, [(name, seed) for name in args.scenarios for seed in seeds])
    table = runs.groupby("scenario", sort=False).mean()
    table["ratio"] = table["W1"] / table.get("least squares W1", np.nan)
    show("Doses", table)
