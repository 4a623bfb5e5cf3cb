"""Effects on individuals beside a causal forest and a T-learner, and ACIC's effect on the treated.

ACIC is run as published, and with treatments and noise drawn afresh, on which nothing was tuned.
"""

import argparse
import time
import warnings
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor

import dodensity as dd
from benchmarks.common import holds, run_all, show
from benchmarks.timed_tables import acic

COLLECTIONS = {"IHDP": range(1, 6), "ACIC": range(1, 78, 4), "ACIC, redrawn": range(1, 78, 4)}


def load(folder, study, number):
    """Confounders, treatment, outcome and the true effect of each row."""
    if study == "IHDP":
        table = pd.read_csv(folder / f"ihdp/ihdp_npci_{number}.csv")
        return table.filter(regex="^x"), table.treatment, table.y_factual, table.mu1 - table.mu0
    own, truth = acic(folder, number)
    t, y = own.table.t, own.table.y
    if study == "ACIC, redrawn":
        rng = np.random.default_rng([9000, number])
        t = 1 * (truth.e > rng.random(len(t)))
        y = truth.mu1.where(t == 1, truth.mu0) + rng.normal(size=len(t))
    return own.table[own.confounders], t, y, truth.mu1 - truth.mu0


def ours(X, t, y):
    """Each row's effect, and the effect on the treated."""
    study = dd.fit(X.assign(t=t, y=y), outcome="y", treatment="t", confounders=list(X), n_jobs=1)
    return study.cate(X, 1, 0), study.do(1, {"t": 1}).mean() - study.do(0, {"t": 1}).mean()


def causal_forest(X, t, y):
    from econml.dml import CausalForestDML

    X = pd.get_dummies(X, dtype=float)
    forest = CausalForestDML(discrete_treatment=True, random_state=0, n_jobs=1)
    return forest.fit(y, t, X=X).effect(X), None


def t_learner(X, t, y):
    X, trees = pd.get_dummies(X, dtype=float), int(np.clip(len(X) // 20, 40, 300))
    learner = LGBMRegressor(
        num_leaves=10, learning_rate=0.05, n_estimators=trees, n_jobs=1, verbose=-1
    )
    return np.subtract(*(learner.fit(X[t == arm], y[t == arm]).predict(X) for arm in (1, 0))), None


METHODS = {"dodensity": ours, "CausalForestDML": causal_forest, "T-learner": t_learner}


def run(folder, study, number, method):
    warnings.simplefilter("ignore")
    X, t, y, truth = load(folder, study, number)
    start = time.process_time()
    effects, on_treated = METHODS[method](X, t, y)
    row = {"study": study, "method": method, "seconds": time.process_time() - start}
    if on_treated is not None:
        true = truth[t == 1].mean()
        row |= {"RMSE": (on_treated.value - true) ** 2, "held": holds(on_treated.interval(), true)}
    return row | {"root-PEHE": dd.metrics.cate_rmse(effects, truth)}


def published(folder):
    """The RMSE of each entry's effect on the treated."""
    entries = pd.read_csv(folder / "acic2016/twenty_settings_published.csv")
    loaded = {number: load(folder, "ACIC", number) for number in COLLECTIONS["ACIC"]}
    truths = {number: truth[t == 1].mean() for number, (_, t, _, truth) in loaded.items()}
    squares = (entries.est - entries.setting.map(truths)) ** 2
    return np.sqrt(squares.groupby(entries.method).mean()).sort_values()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder that holds ihdp/ and acic2016/")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    args = parser.parse_args()
    jobs = [
        (args.folder, study, number, method)
        for study, numbers in COLLECTIONS.items()
        for number, method in product(numbers, args.methods)
        if method == "dodensity" or study != "ACIC, redrawn"
    ]
    means = run_all(run, jobs).groupby(["study", "method"], sort=False).mean()
    show("Means; the RMSE is on the treated", means.assign(RMSE=np.sqrt(means.get("RMSE", np.nan))))
    show("The best published entries", published(args.folder).head())
