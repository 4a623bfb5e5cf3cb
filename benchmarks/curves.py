"""Job Corps beside its published dose-response curve, and what a curve over 50 doses costs."""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import dodensity as dd
from benchmarks.common import run_all, show
from benchmarks.dose_scenarios import scenario_named


def fit(table, outcome, dose, **options):
    warnings.simplefilter("ignore", dd.OverlapWarning)
    confounders = table.columns.drop([outcome, dose])
    return dd.fit(table, outcome=outcome, treatment=dose, confounders=confounders, **options)


def job_corps_curve(table, doses, seed):
    curve = fit(table, "y", "d", seed=seed, n_jobs=1).curve(doses)
    inside = min(law.cdf(100).value - law.cdf(-1e-9).value for law in curve.distributions)
    mean = curve.mean()
    return {"mean": mean.value, "std_error": mean.std_error, "mass outside": 1 - inside}


def job_corps(table, published, seeds):
    curves = {
        name: rows.set_index("t").loc[160:2000] for name, rows in published.groupby("learner")
    }
    doses = next(iter(curves.values())).index
    runs = run_all(job_corps_curve, [(table, doses, seed) for seed in range(seeds)])
    ours, errors = runs["mean"][0], runs["std_error"][0]
    gaps = {name: (np.abs(ours - rows.beta) / rows.se).max() for name, rows in curves.items()}
    show("Job Corps: largest gap, in published standard errors", pd.Series(gaps))
    moves = pd.Series([(np.abs(mean - ours) / errors).max() for mean in runs["mean"][1:]])
    show("Largest move along the curve under each other seed, in our standard errors", moves)
    print("Mass outside 0 to 100:", runs["mass outside"].max())


def cost(table, outcome, dose, n_jobs):
    """The quickest of three tries at each step."""
    tries = []
    for _ in range(3):
        clock = [time.perf_counter()]
        study = fit(table, outcome, dose, n_jobs=n_jobs)
        clock.append(time.perf_counter())
        curve = study.curve(np.linspace(*table[dose].quantile([0.05, 0.95]), 50))
        curve.mean().band()
        clock.append(time.perf_counter())
        curve.quantile([0.1, 0.5, 0.9]).band()
        tries.append(np.diff([*clock, time.perf_counter()]))
    fitting, means, quantiles = np.min(tries, axis=0)
    return {
        "fit (s)": fitting,
        "mean": means / fitting,
        "and quantiles": (means + quantiles) / fitting,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder that holds the study's files")
    parser.add_argument("--seeds", type=int, default=10)
    args = parser.parse_args()
    hours = pd.read_csv(args.folder / "jobcorps_hours.csv", index_col=0)
    job_corps(hours, pd.read_csv(args.folder / "reference/jobcorps_dose_response.csv"), args.seeds)
    tables = {"Job Corps": (hours, "y", "d")}
    for name, n in (("dose_response", 2000), ("colangelo_lee", 2000), ("dose_response", 20_000)):
        tables[f"{name}, n = {n}"] = (scenario_named(name).table(n, 0), "y", "t0")
    costs = {(name, k): cost(*roles, k) for name, roles in tables.items() for k in (1, 2)}
    show("A curve over 50 doses with bands, over the fit, by cores", pd.DataFrame(costs).T)
