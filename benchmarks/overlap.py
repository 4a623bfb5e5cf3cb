"""As one confounder comes to decide the treatment, does `do` cover the effect or refuse?"""

import argparse
from itertools import product

import numpy as np
from scipy.special import expit

import dodensity as dd
from benchmarks.common import fit_simulated, holds, run_all, show
from benchmarks.scenarios import Scenario, logistic, noise, normal

# The mean outcome, given the confounder and the arm. The average effect is 1 in each.
SURFACES = {
    "line": lambda x, t: t + 2 * x,
    "ramp": lambda x, t: t + 4 * expit(4 * x),
    "cubic": lambda x, t: t + x + 0.3 * x**3,
    "valley": lambda x, t: x + t * np.abs(x) * np.sqrt(np.pi / 2),
}


def run(surface, slope, n, seed):
    scenario = Scenario(
        normal(5),
        logistic(lambda x: slope * x[0]),
        lambda x, t, rng: SURFACES[surface](x[:, 0], t) + x[:, 1] + noise(t, rng),
    )
    study = fit_simulated(scenario.table(n, seed))
    row = {"surface": surface, "slope": slope, "n": n}
    try:
        effect = study.do(1).mean() - study.do(0).mean()
    except dd.InputError:
        return row | {"refused": 1.0, "honest": 1.0}
    return row | {
        "refused": 0.0,
        "honest": holds(effect.interval(), 1),
        "estimate": effect.value,
        "std_error": effect.std_error,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=25)
    parser.add_argument("--first-seed", type=int, default=0)
    args = parser.parse_args()
    seeds = range(args.first_seed, args.first_seed + args.runs)
    runs = run_all(run, product(SURFACES, (2, 3, 5, 10), (500, 2000), seeds))
    show("Refused; covered or refused", runs.groupby(["slope", "n", "surface"]).mean())
    show("By slope", runs.groupby("slope")[["refused", "honest"]].mean())
