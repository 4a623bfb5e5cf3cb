"""Accuracy and coverage on the scenarios with arms. A refusal counts as not covering."""

import argparse
from itertools import product

import numpy as np
from scipy.stats import gmean

import dodensity as dd
from benchmarks.common import fit_simulated, holds, run_all, show
from benchmarks.dose_scenarios import scenario_named
from benchmarks.scenarios import MAIN
from benchmarks.yardsticks import DECILES, oracle_cdfs, truth_of, weighted_kdes

COVERAGES = ["CDF band", "mean effect", "quantile-effect band"]
ACCURACY_ROWS = 2000


def run(name, n, seed):
    scenario, truth = scenario_named(name), truth_of(name)
    study = fit_simulated(scenario.table(n, seed))
    row = {"scenario": name, "n": n, "seed": seed, "refused": 0}
    try:
        laws = [study.do(level) for level in scenario.levels]
    except dd.InputError:
        return row | dict.fromkeys(COVERAGES, 0.0) | {"refused": 1}

    cdfs = [law.cdf(truth.grid) for law in laws]
    means = [law.mean() - laws[0].mean() for law in laws[1:]]
    deciles = [law.quantile(DECILES) - laws[0].quantile(DECILES) for law in laws[1:]]
    checks = [
        zip((law.cdf(truth.grid[::5]).band() for law in laws), truth.cdfs[:, ::5], strict=True),
        zip((mean.interval() for mean in means), truth.means[1:] - truth.means[0], strict=True),
        zip((q.band() for q in deciles), truth.deciles[1:] - truth.deciles[0], strict=True),
    ]
    row |= {
        k: np.mean([holds(*c) for c in check]) for k, check in zip(COVERAGES, checks, strict=True)
    }
    if n == ACCURACY_ROWS:
        row["W1"] = truth.wasserstein([cdf.value for cdf in cdfs])
        row["oracle W1"] = truth.wasserstein(oracle_cdfs(name, n, seed))
        if scenario.has_density:
            row["L1"] = truth.density_error([law.pdf(truth.grid).value for law in laws])
            row["KDE L1"] = truth.density_error(weighted_kdes(name, n, seed))
    return row


def show_accuracy(title, runs):
    table = runs.query("n == @ACCURACY_ROWS").groupby("scenario", sort=False).mean()
    table = table.reindex(columns=["W1", "oracle W1", "L1", "KDE L1"])
    table["W1 ratio"] = table["W1"] / table["oracle W1"]
    table["L1 ratio"] = table["L1"] / table["KDE L1"]
    show(title, table)
    print(f"W1 ratio, geometric mean: {gmean(table['W1 ratio']):.3f}")
    print(f"L1 ratio, mean: {table['L1 ratio'].mean():.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", default=[make.__name__ for make in MAIN])
    parser.add_argument("--runs", type=int, default=200)
    args = parser.parse_args()
    runs = run_all(run, product(args.scenarios, (500, ACCURACY_ROWS), range(args.runs)))
    show_accuracy(f"Accuracy at n = {ACCURACY_ROWS}", runs)
    show_accuracy("The same, on the first 20 seeds", runs.query("seed < 20"))
    show("Coverage", runs.groupby(["scenario", "n"], sort=False)[[*COVERAGES, "refused"]].mean())
    show("Overall coverage", runs.groupby("n")[COVERAGES].mean())
