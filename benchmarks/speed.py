"""Decile effects with bands, beside DoubleMLQTE in one run. Arguments are numbers of rows."""

import sys
import warnings

import doubleml
import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from statsmodels.nonparametric.kde import KDEUnivariate

import dodensity as dd
from benchmarks.common import show
from benchmarks.large_scenarios import large
from benchmarks.meter import timed
from benchmarks.yardsticks import DECILES


def ours(table):
    study = dd.fit(table, outcome="y", treatment="t0", confounders="x*")
    effect = study.do(1).quantile(DECILES) - study.do(0).quantile(DECILES)
    effect.band()
    return effect.value


def density_at_zero(u, weights):
    """As DoubleML's own, but without its grid, which takes 75 GiB at 100,000 rows."""
    density = KDEUnivariate(u)
    density.fit(kernel="gau", bw="silverman", weights=weights, fft=False, gridsize=2)
    return density.evaluate(0)


def theirs(table):
    """With the learner of DoubleML's own 401(k) example, on two cores."""
    np.random.seed(0)  # noqa: NPY002  (DoubleML draws its folds from the global state)
    learner = LGBMClassifier(
        n_estimators=300, learning_rate=0.05, num_leaves=10, n_jobs=1, verbose=-1
    )
    data = doubleml.DoubleMLData(table, "y", "t0", list(table.filter(regex="^x")))
    kde = density_at_zero if len(table) > 20_000 else None
    model = doubleml.DoubleMLQTE(data, learner, learner, quantiles=DECILES, n_folds=5, kde=kde)
    model.fit(n_jobs_models=2).bootstrap(n_rep_boot=500).confint(joint=True)
    return model.coef


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    scenario, runs = large("arms", 10), {}
    truth = np.diff([np.quantile(scenario.truth(t, 4_000_000), DECILES) for t in (0, 1)], axis=0)
    for estimator in (ours, theirs):  # imports and the start of processes are timed for neither
        estimator(scenario.table(300, 1))
    for n_rows in list(map(int, sys.argv[1:])) or (2000, 10_000, 100_000):
        table = scenario.table(n_rows, 0)
        seconds, effects = zip(timed(ours, table), timed(theirs, table), strict=True)
        runs[n_rows] = [*seconds, seconds[1] / seconds[0], *np.abs(effects - truth).mean(1)]
    columns = ["ours", "DoubleML", "ratio", "our mean error", "its mean error"]
    show("Seconds on two cores, by rows", pd.DataFrame(runs, columns).T)
