"""Coverage of the intervals for a joint event and for a covariance, under every treatment type."""

import argparse
from dataclasses import replace
from itertools import product

import numpy as np

from benchmarks.common import fit_simulated, holds, run_all, show
from benchmarks.scenarios import Scenario, logistic, noise, normal


def outcome(x, t, rng):
    t = np.reshape(t, (len(x), -1)).sum(1)
    first = np.sin(t) + x[:, 0] + 0.5 * x[:, 1] ** 2 + noise(x, rng)
    second = np.exp(0.2 * first + 0.3 * x[:, 2] - 0.2 * t + 0.3 * noise(x, rng))
    return np.c_[first, second]


def event(y):
    return (y[:, 0] > 1) & (y[:, 1] < 1.3)


ARMS = Scenario(normal(5), logistic(lambda x: 0.7 * x[0] - 0.5 * x[2]), outcome, (1,))
SCENARIOS = {
    "arms": ARMS,
    "one dose": replace(ARMS, levels=(0.5,), doses=lambda x, r: x[:, 0] / 2 + noise(x, r)),
    "two doses": replace(
        ARMS, levels=((0.5, 0.0),), doses=lambda x, r: x[:, :2] / 2 + r.normal(size=(len(x), 2))
    ),
}


def run(name, seed):
    scenario = SCENARIOS[name]
    law = fit_simulated(scenario.table(1000, seed)).do(scenario.levels[0])
    truth, covariance = scenario.truth(scenario.levels[0], 500_000), law.covariance().interval()
    return {
        "treatment": name,
        "probability": holds(law.probability(event).interval(), event(truth).mean()),
        "covariance": holds(np.array(covariance)[:, 0, 1], np.cov(truth.T)[0, 1]),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=40)
    runs = run_all(run, product(SCENARIOS, range(parser.parse_args().runs)))
    show("Coverage of 95% intervals", runs.groupby("treatment", sort=False).mean())
