"""Confounding that is hard to see. The true effect is 1."""

import argparse
from itertools import product

import numpy as np

import dodensity as dd
from benchmarks.common import fit_simulated, holds, run_all, show
from benchmarks.scenarios import Scenario, logistic, noise, normal


def confounded_by(function, n_columns, on_treatment, on_outcome):
    return Scenario(
        normal(n_columns),
        logistic(lambda x: on_treatment * function(x)),
        lambda x, t, rng: t + on_outcome * function(x.T) + noise(t, rng),
    )


CASES = {
    "sign(x0 x1)": (confounded_by(lambda x: np.sign(x[0] * x[1]), 10, 1, 2), 2000),
    "x0 x1 x2": (confounded_by(lambda x: x[0] * x[1] * x[2], 10, 0.7, 2), 2000),
    "500 dense columns": (confounded_by(lambda x: x.sum(0) / 500**0.5, 500, 1, 2), 300),
}


def run(name, seed):
    scenario, n = CASES[name]
    study = fit_simulated(scenario.table(n, seed))
    try:
        effect = study.do(1).mean() - study.do(0).mean()
    except dd.InputError:
        return {"case": name, "refused": 1}
    figures = {"bias": effect.value - 1, "s.e.": effect.std_error}
    return {"case": name, "refused": 0, "covered": holds(effect.interval(), 1)} | figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--first-seed", type=int, default=0)
    args = parser.parse_args()
    seeds = range(args.first_seed, args.first_seed + args.runs)
    show(
        "Mean effects", run_all(run, product(args.cases, seeds)).groupby("case", sort=False).mean()
    )
