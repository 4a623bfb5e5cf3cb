"""Size and power of the tests, and coverage of the summaries, distances and bounds."""

import argparse
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr, ndtri

import dodensity as dd
from benchmarks.common import fit_simulated, holds, run_all, show
from benchmarks.dose_scenarios import scenario_named
from dodensity.results.distances import DISTANCES

N_ROWS, CLUSTER_ROWS, FLOOR = 500, 5, 4.0
SPREAD = 1.5
SETTINGS = ("plain", "point mass", "clusters", "point mass, clusters")
SUMMARIES = {
    "tail probability": (lambda law: law.sf(7), lambda y: np.mean(y > 7)),
    "lower shortfall": (
        lambda law: law.expected_shortfall(0.3),
        lambda y: y[: len(y) * 3 // 10].mean(),
    ),
    "upper shortfall": (
        lambda law: law.expected_shortfall(0.1, "upper"),
        lambda y: y[-len(y) // 10 :].mean(),
    ),
    "interquantile range": (
        lambda law: law.interquantile_range(0.3, 0.9),
        lambda y: np.ptp(np.quantile(y, [0.3, 0.9])),
    ),
    "Gini": (dd.Distribution.gini, lambda y: np.mean(y * np.linspace(-1, 1, len(y))) / y.mean()),
    "mean of the square": (lambda law: law.expectation(np.square), lambda y: np.mean(y**2)),
}


def outcome(normal, t, setting, effect):
    """From a standard normal. "different" moves and stretches the law before any floor."""
    y = 5 + SPREAD * normal + t * (0.5 + 0.3 * normal) * (effect == "different")
    return (np.maximum(y, FLOOR) if "mass" in setting else y) + 0.5 * t * (effect == "shift")


def simulated(setting, effect, seed):
    rng, size = (
        np.random.default_rng([seed, 7, SETTINGS.index(setting)]),
        CLUSTER_ROWS if "clusters" in setting else 1,
    )
    units = np.arange(N_ROWS) // size
    shared, assigned, common = rng.normal(size=(3, N_ROWS))[:, units]
    x = np.c_[shared, rng.normal(size=(N_ROWS, 3))]
    t = 1 * (ndtr(assigned) < expit(0.8 * shared))  # whole clusters are treated
    normal = (shared + 0.5 * x[:, 1] + 0.6 * common + 0.8 * rng.normal(size=N_ROWS)) / SPREAD
    table = pd.DataFrame(x).add_prefix("x").assign(t=t, y=outcome(normal, t, setting, effect))
    return fit_simulated(table.assign(unit=units), cluster="unit").compare(1, 0)


def true_values(setting, effect):
    normal = ndtri((np.arange(400_000) + 0.5) / 400_000)
    a, b = (outcome(normal, t, setting, effect) for t in (1, 0))
    edges = np.r_[-10, FLOOR + 0.05 * np.arange(-200, 301) + 1e-9]
    edges = np.sort(np.r_[edges, FLOOR - 1e-9])
    p, q = (np.histogram(y, edges)[0] / len(y) for y in (a, b))
    widths, both = np.where(np.diff(edges) < 1e-6, 1, np.diff(edges)), p * q > 0
    distances = {
        "wasserstein": np.abs(a - b).mean(),
        "ks": np.abs((p - q).cumsum()).max(),
        "l2": np.sqrt(np.sum((p - q) ** 2 / widths)),
        "total_variation": np.abs(p - q).sum() / 2,
        "hellinger": np.sqrt(np.sum((p**0.5 - q**0.5) ** 2) / 2),
        "kl": p[both] @ np.log(p[both] / q[both]),
    }
    return distances | {name: (truth(a), truth(b)) for name, (_, truth) in SUMMARIES.items()}


def size(setting, seed):
    equal, shifted = simulated(setting, "none", seed), simulated(setting, "shift", seed)
    tests = (equal.test("equal"), equal.test("dominates"), shifted.test("shift"))
    return {"setting": setting} | {test.null: 1.0 * (test.p_value <= 0.05) for test in tests}


def coverage(setting, effect, seed, truths):
    versus, row = simulated(setting, effect, seed), {"setting": setting, "effect": effect}
    row |= {name: holds(versus.distance(name).interval(), truths[name]) for name in DISTANCES}
    for name, (ask, _) in SUMMARIES.items():
        (first, second), (a, b) = (ask(versus.treated), ask(versus.reference)), truths[name]
        row[name] = (holds(first.interval(), a) + holds(second.interval(), b)) / 2
        row[f"{name}, difference"] = holds((first - second).interval(), a - b)
        row[f"{name}, ratio"] = holds((first / second).interval(), a / b)
    return row


def power(seed):
    versus = fit_simulated(scenario_named("responders").table(2000, seed)).compare(1, 0)
    return {
        null: 1.0 * (versus.test(null).p_value <= 0.05) for null in ("equal", "dominates", "shift")
    }


def hidden(seed, strength=2.0):
    """The hidden cause is the outcome's own noise, which is the worst case. The effect is 1."""
    rng = np.random.default_rng([seed, 8])
    x, noise = rng.normal(size=(2, 1000))
    observed = expit(0.5 * x)
    # High noise multiplies the observed odds by the strength, and low noise divides them by it.
    up, down = (expit(0.5 * x + sign * np.log(strength)) for sign in (1, -1))
    t = 1 * (rng.random(1000) < np.where(ndtr(noise) > (up - observed) / (up - down), up, down))
    versus = fit_simulated(pd.DataFrame({"x": x, "t": t, "y": t + x + noise})).compare(1, 0)
    bounds, naive = versus.sensitivity(strength), versus.sensitivity(1).mean()
    return {
        "bias without bounds": naive.lower.value - 1,
        "lower bound": bounds.mean().lower.value,
        "mean covered": holds(bounds.mean().interval(), 1),
        "median covered": holds(bounds.quantile(0.5).interval(), 1),
    }


def harmed(seed):
    """Half lose: the effect is twice a confounder, and the noise is the same in both arms."""
    rng = np.random.default_rng([seed, 9])
    x = rng.normal(size=1000)
    t = 1 * (rng.random(1000) < expit(0.5 * x))
    table = pd.DataFrame({"x": x, "t": t, "y": 2 * t * x - x + 0.5 * rng.normal(size=1000)})
    bounds = fit_simulated(table).compare(1, 0).harmed()
    return {
        "lower": bounds.lower.value,
        "upper": bounds.upper.value,
        "covered": holds(bounds.interval(), 0.5),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["size", "coverage", "others"])
    parser.add_argument(
        "--runs", type=int, default=400, help="of each null; the rest get a quarter"
    )
    parser.add_argument("--first-seed", type=int, default=0)
    args = parser.parse_args()
    seeds = range(args.first_seed, args.first_seed + args.runs)
    fewer = seeds[: len(seeds) // 4]
    if "coverage" in args.parts:
        cases = {case: true_values(*case) for case in product(SETTINGS, ("none", "different"))}
        runs = run_all(coverage, [(*case, seed, cases[case]) for case in cases for seed in fewer])
        table = runs.drop(columns="setting").groupby("effect", sort=False).mean().T
        show("Coverage", table.join(runs.drop(columns="effect").groupby("setting").mean().T))
    if "size" in args.parts:
        show(
            "Rejections of true nulls at 5%",
            run_all(size, product(SETTINGS, seeds)).groupby("setting").mean(),
        )
    for study in (power, hidden, harmed) if "others" in args.parts else ():
        show(study.__name__.capitalize(), run_all(study, zip(fewer)).mean())
