"""Root-PEHE on the IHDP and ACIC 2016 files, beside a causal forest and a T-learner."""

import argparse
import time
import warnings
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor

import dodensity as dd
from benchmarks.common import run_all, show


def load(folder, study, number):
    """Confounders, treatment, outcome and the true effect of each row."""
    if study == "IHDP":
        table = pd.read_csv(folder / f"ihdp/ihdp_npci_{number}.csv")
        return table.filter(regex="^x"), table.treatment, table.y_factual, table.mu1 - table.mu0
    table = pd.read_csv(folder / f"acic2016/zymu_{number}.csv")
    y = table.y1.where(table.z == 1, table.y0)
    return pd.read_csv(folder / "acic2016/x.csv"), table.z, y, table.mu1 - table.mu0


def ours(X, t, y):
    table = X.assign(t=t, y=y)
    return dd.fit(table, outcome="y", treatment="t", confounders=list(X), n_jobs=1).cate(X, 1, 0)


def causal_forest(X, t, y):
    from econml.dml import CausalForestDML

    X = pd.get_dummies(X, dtype=float)
    forest = CausalForestDML(discrete_treatment=True, random_state=0, n_jobs=1)
    return forest.fit(y, t, X=X).effect(X)


def t_learner(X, t, y):
    X, trees = pd.get_dummies(X, dtype=float), int(np.clip(len(X) // 20, 40, 300))
    learner = LGBMRegressor(
        num_leaves=10, learning_rate=0.05, n_estimators=trees, n_jobs=1, verbose=-1
    )
    return np.subtract(*(learner.fit(X[t == arm], y[t == arm]).predict(X) for arm in (1, 0)))


METHODS = {"dodensity": ours, "CausalForestDML": causal_forest, "T-learner": t_learner}


def run(folder, study, number, method):
    warnings.simplefilter("ignore")
    *data, truth = load(folder, study, number)
    start = time.process_time()
    error = dd.metrics.cate_rmse(METHODS[method](*data), truth)
    figures = {"root-PEHE": error, "seconds": time.process_time() - start}
    return {"study": study, "method": method} | figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder that holds ihdp/ and acic2016/")
    jobs = product([parser.parse_args().folder], ("IHDP", "ACIC 2016"), range(1, 6), METHODS)
    show("Files 1 to 5", run_all(run, jobs).groupby(["study", "method"], sort=False).mean())
