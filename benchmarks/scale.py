"""Large tables: time and memory, the bias of training on a sample, and further summaries.

Name some of `tables`, `bias` and `summaries` to run only those.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import dodensity as dd
from benchmarks.common import holds, show
from benchmarks.large_scenarios import dense, large, oracle_effect, write_adverts
from benchmarks.meter import apart, command, peak_gb, timed
from benchmarks.yardsticks import DECILES

MILLION = 1_000_000
TABLES = {
    "1,000,000 x 20": (lambda: large("arms", 20), MILLION),
    "10,000 x 1,000, ten matter": (lambda: large("arms", 1000), 10_000),
    "10,000 x 1,000, all matter": (lambda: dense(1000), 10_000),
}


def deciles(table):
    study = dd.fit(table, outcome="y", treatment="t0", confounders="x*")
    return (study.do(1).quantile(DECILES) - study.do(0).quantile(DECILES)).band()


def in_memory(name):
    scenario, n_rows = TABLES[name]
    return timed(deciles, scenario().table(n_rows, 0))[0], peak_gb()


def adverts(path, outcomes):
    def effects():
        study = dd.fit(path, outcome=outcomes, treatment="treatment", confounders="f*")
        return [study[name].do(1).mean() - study[name].do(0).mean() for name in outcomes]

    seconds, found = timed(effects)
    return (seconds, peak_gb()), [(e.value, e.std_error, e.interval()) for e in found]


def tables():
    costs, effects = {name: apart(in_memory, name) for name in TABLES}, {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "adverts.parquet")
        known, outcomes = apart(write_adverts, path), ["visit", "conversion"]
        costs["adverts, both outcomes"], found = apart(adverts, path, outcomes)
        words = ["estimate", path, "--outcome=visit", "--treatment=treatment", "--confounders=f*"]
        costs["adverts, visit, to a report"] = command(*words, "--out", Path(folder, "r.html"))
    for name, (value, error, interval) in zip(outcomes, found, strict=True):
        truth, oracle = known.loc[name]
        effects[name] = [100 * truth, 100 * value, 100 * error, (value - oracle) / error]
        effects[name].append(holds(interval, truth))
    show("Costs", pd.DataFrame(costs, ["seconds", "GB"]).T)
    columns = ["truth", "estimate", "s.e.", "from the oracle, in s.e.", "held"]
    print(pd.DataFrame(effects, columns).T.round(4).to_string(), flush=True)


def bias():
    """The oracle sees the same rows, so the gap to it shows a bias that noise would hide."""
    runs = []
    for seed in range(8):
        table = large("arms", 20).table(MILLION, seed)
        study = dd.fit(table, outcome="y", treatment="t0", confounders="x*")
        effect = study.do(1).mean() - study.do(0).mean()
        gaps = (effect.value - np.array([oracle_effect(table), 1])) / effect.std_error
        runs.append([study.n_sampled, effect.std_error, *gaps, holds(effect.interval(), 1)])
    runs = pd.DataFrame(runs, columns=["sampled", "s.e.", "from the oracle", "from truth", "held"])
    print(runs.agg(["mean", "std", "min", "max"]).round(4).to_string(), flush=True)


SUMMARIES = {
    "mean": lambda law: law.mean().interval(),
    "std": lambda law: law.std().interval(),
    "deciles": lambda law: law.quantile(DECILES).band(),
    "cdf at 100 points": lambda law: law.cdf(np.linspace(-3, 3, 100)).band(),
    "pdf at 100 points": lambda law: law.pdf(np.linspace(-3, 3, 100)).band(),
    "shortfall": lambda law: law.expected_shortfall(0.1).interval(),
    "entropy": lambda law: law.entropy().interval(),
    "1,000 draws": lambda law: law.sample(1000),
    "summary table": lambda law: law.summary(),
}


def summaries():
    """Each is the first of its kind that a distribution is asked for, after its mean."""
    times = {}
    for n_rows in (2000, MILLION):
        table = large("arms", 5).table(n_rows, 0)
        study = dd.fit(table, outcome="y", treatment="t0", confounders="x*")
        law = study.do(1)
        law.mean().interval()
        fresh = lambda law=law: dd.Distribution(law._grid, law._estimate, law.context)  # noqa: E731
        times[n_rows] = {
            name: 1000 * np.median([timed(ask, fresh())[0] for _ in range(5)])
            for name, ask in SUMMARIES.items()
        }
    show("Milliseconds, by rows", pd.DataFrame(times))


if __name__ == "__main__":
    for part in (tables, bias, summaries):
        if part.__name__ in sys.argv or not sys.argv[1:]:
            part()
