"""Studies in which the order of twelve past values confounds. The true effect is 1."""

import argparse
from itertools import product

import numpy as np
from scipy.signal import lfilter

import dodensity as dd
from benchmarks.common import fit_simulated, holds, run_all, show
from benchmarks.scenarios import Scenario, logistic, noise, normal

MONTHS = 12


def histories(n, rng):
    """One month holds a windfall and another a setback, so every ordering has the same values."""
    x, months = 0.5 * rng.normal(size=(n, MONTHS)), rng.random((n, MONTHS)).argsort(1)[:, :2]
    x[np.arange(n)[:, None], months] += [3, -3]
    return x


def drifting(n, rng):
    """Each month keeps 0.7 of the last."""
    return lfilter([1], [1, -0.7], rng.normal(size=(n, 2 * MONTHS)))[:, MONTHS:]


def recovered(x):
    """1 if the best month came after the worst, and otherwise -1."""
    return np.sign(x.argmax(0) - x.argmin(0))


def crashed(x):
    """1 if any month fell by more than 1.7 from the one before, and otherwise -1."""
    return np.sign(-np.diff(x, axis=0).min(0) - 1.7)


def slumped(x):
    """The longest run of months below 0, about standardised."""
    run = longest = np.zeros(x.shape[1])
    for month in x:
        run = (run + 1) * (month < 0)
        longest = np.maximum(longest, run)
    return (longest - 3) / 1.5


def unsettled(x):
    """The log of the second half's standard deviation over the first's, about standardised."""
    early, late = np.split(x, 2)
    return 2 * np.log(late.std(0) / early.std(0))


def rose_first(x):
    """1 if the first month beyond 1 in either direction was a good one, and otherwise -1."""
    return np.sign(x[(np.abs(x) > 1).argmax(0), np.arange(x.shape[1])])


def rebounded(x):
    """By how much the month after the worst beat the month before it."""
    worst, rows = 1 + x[1:-1].argmin(0), np.arange(x.shape[1])
    return x[worst + 1, rows] - x[worst - 1, rows]


def set_records(x):
    """The number of months that beat all before them, about standardised."""
    return ((x == np.maximum.accumulate(x)).sum(0) - 3) / 1.25


def _confounded_by(pattern, covariates):
    return Scenario(
        covariates, logistic(pattern), lambda x, t, rng: t + 1.5 * pattern(x.T) + noise(t, rng)
    )


SCENARIOS = {
    "recovery": _confounded_by(recovered, histories),
    "crash": _confounded_by(crashed, drifting),
    "slump": _confounded_by(slumped, normal(MONTHS)),
    "unsettling": _confounded_by(unsettled, normal(MONTHS)),
    # No statistic of a history was made for the rest, which show what the default still misses.
    "first move": _confounded_by(rose_first, normal(MONTHS)),
    "rebound": _confounded_by(rebounded, drifting),
    "records": _confounded_by(set_records, normal(MONTHS)),
}
MODELS = {
    "MCD": dd.models.MCD(),
    "CNNLSTM with steps": dd.models.CNNLSTM(steps=[f"x{j}" for j in range(MONTHS)]),
    "CNNLSTM without": dd.models.CNNLSTM(),
}


def run(scenario, model, seed):
    table = SCENARIOS[scenario].table(2000, seed)
    study = fit_simulated(table, model=MODELS[model])
    effect, arms = study.do(1).mean() - study.do(0).mean(), table.groupby("t0").y.mean()
    row = {"scenario": scenario, "model": model, "unadjusted": arms[1] - arms[0]}
    figures = {"estimate": effect.value, "covered": holds(effect.interval(), 1)}
    return row | {"s.e.": effect.std_error} | figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    args = parser.parse_args()
    seeds = range(args.first_seed, args.first_seed + args.runs)
    runs = run_all(run, product(SCENARIOS, args.models, seeds))
    show("Mean effects", runs.groupby(["scenario", "model"], sort=False).mean())
