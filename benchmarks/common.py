"""Running simulations on all cores, and printing their tables."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import dodensity as dd
from dodensity.models.catalogue import MODELS


def fit_simulated(table, **options):
    """A study of a table whose columns are x0, x1, ..., t0, ... and y or y0, ..."""
    warnings.simplefilter("ignore", dd.OverlapWarning)
    confounders, treatments, outcomes = (list(table.filter(regex=f"^{role}")) for role in "xty")
    return dd.fit(
        table, outcome=outcomes, treatment=treatments, confounders=confounders, n_jobs=1, **options
    )


@cache
def warm_up(model):
    """Imports are not part of a model's time."""
    X = np.random.default_rng(0).normal(size=(15, 2))
    MODELS[model][0]().fit(X, X.sum(1))


def holds(limits, truth):
    return float(np.all((limits[0] <= truth + 1e-12) & (truth - 1e-12 <= limits[1])))


def run_all(function, jobs):
    """One row for each job, from a function that returns a dict."""
    return pd.DataFrame(Parallel(n_jobs=-1)(delayed(function)(*job) for job in jobs))


def show(title, table):
    print(f"\n{title}\n{table.round(3).to_string()}", flush=True)
