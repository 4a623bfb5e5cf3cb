"""A study in which the order of twelve past values confounds. The true effect is 1."""

import argparse
from itertools import product

import numpy as np

import dodensity as dd
from benchmarks.common import fit_simulated, holds, run_all, show
from benchmarks.scenarios import Scenario, logistic, noise

MONTHS = 12


def histories(n, rng):
    """One month holds a windfall and another a setback, so every ordering has the same values."""
    x, months = 0.5 * rng.normal(size=(n, MONTHS)), rng.random((n, MONTHS)).argsort(1)[:, :2]
    x[np.arange(n)[:, None], months] += [3, -3]
    return x


def recovered(x):
    """1 if the best month came after the worst, and otherwise -1."""
    return np.sign(x.argmax(0) - x.argmin(0))


ORDERED = Scenario(
    histories, logistic(recovered), lambda x, t, rng: t + 1.5 * recovered(x.T) + noise(t, rng)
)
MODELS = {
    "CNNLSTM with steps": dd.models.CNNLSTM(steps=[f"x{j}" for j in range(MONTHS)]),
    "CNNLSTM without": dd.models.CNNLSTM(),
    "MCD": dd.models.MCD(),
}


def run(model, seed):
    table = ORDERED.table(2000, seed)
    study = fit_simulated(table, model=MODELS[model])
    effect, arms = study.do(1).mean() - study.do(0).mean(), table.groupby("t0").y.mean()
    figures = {"estimate": effect.value, "covered": holds(effect.interval(), 1)}
    return {"model": model, "unadjusted": arms[1] - arms[0], "s.e.": effect.std_error} | figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=0)
    args = parser.parse_args()
    seeds = range(args.first_seed, args.first_seed + args.runs)
    show("Mean effects", run_all(run, product(MODELS, seeds)).groupby("model", sort=False).mean())
