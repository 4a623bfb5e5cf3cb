"""Large tables: time and memory, the bias of training on a sample, and further summaries.

Name some of `PARTS` to run only those. To time an older release, put its `src` in PYTHONPATH and
run `adverts`. `--rows=0.1` shrinks the tables of `curves`, `growth`, `dask` and `adverts`.
"""

import sys
import tempfile
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

import dodensity as dd
from benchmarks.common import holds, roles_of, show, warm_up
from benchmarks.large_scenarios import (
    ADVERT_ROWS,
    KINDS,
    dense,
    large,
    oracle_effect,
    rugged_doses,
    write_adverts,
)
from benchmarks.meter import apart, command, peak_gb, timed
from benchmarks.yardsticks import DECILES

MILLION = 1_000_000
SHARE = next((float(word[7:]) for word in sys.argv if word.startswith("--rows=")), 1)
OUTCOMES = ["visit", "conversion"]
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


def advert_effects(path):
    def effects():
        study = dd.fit(path, outcome=OUTCOMES, treatment="treatment", confounders="f*")
        return [study[name].do(1).mean() - study[name].do(0).mean() for name in OUTCOMES]

    seconds, found = timed(effects)
    return (seconds, peak_gb()), [(e.value, e.std_error, e.interval()) for e in found]


def tables():
    costs = {name: apart(in_memory, name) for name in TABLES}
    with tempfile.TemporaryDirectory() as folder:
        apart(write_adverts, path := Path(folder, "adverts.parquet"))
        words = ["estimate", path, "--outcome=visit", "--treatment=treatment", "--confounders=f*"]
        costs["adverts, visit, to a report"] = command(*words, "--out", Path(folder, "r.html"))
    show("Costs", pd.DataFrame(costs, ["seconds", "GB"]).T)


def adverts():
    with tempfile.TemporaryDirectory() as folder:
        path, effects = Path(folder, "adverts.parquet"), {}
        known = apart(write_adverts, path, round(SHARE * ADVERT_ROWS))
        cost, found = apart(advert_effects, path)
    title = f"Adverts, both outcomes, by {Path(dd.__file__).parent}"
    show(title, pd.Series(cost, ["seconds", "GB"]))
    for name, (value, error, interval) in zip(OUTCOMES, found, strict=True):
        truth, oracle = known.loc[name]
        effects[name] = [100 * truth, 100 * value, 100 * error, (value - oracle) / error]
        effects[name].append(holds(interval, truth))
    columns = ["truth", "estimate", "s.e.", "from the oracle, in s.e.", "held"]
    print(pd.DataFrame(effects, columns).T.round(4).to_string(), flush=True)


def fit_then_curve(name):
    n_rows = round(SHARE * MILLION)
    table = large("dose", 20).table(n_rows, 0) if name == "smooth" else rugged_doses(n_rows, 0)
    warm_up()
    fitting, study = timed(lambda: dd.fit(table, **roles_of(table)))
    curve, _ = timed(lambda: study.curve(np.linspace(-1.5, 1.5, 50)).mean().band())
    return {"fit": fitting, "curve": curve, "ratio": curve / fitting}


def curves():
    runs = {name: apart(fit_then_curve, name) for name in ("smooth", "rugged")}
    show("Seconds for a curve of 50 doses", pd.DataFrame(runs).T)


def fit_then_deciles(kind, data, roles, scheduler=None):
    fitting, study = timed(lambda: dd.fit(data, **roles, scheduler=scheduler))
    one, (reference, t) = study[study.outcomes[0]], large(kind).levels
    asking, _ = timed(
        lambda: (one.do(t).quantile(DECILES) - one.do(reference).quantile(DECILES)).band()
    )
    return pd.Series({"fit": fitting, "deciles": asking, "both": fitting + asking})


def by_size(kind):
    warm_up()
    sizes = [round(SHARE * MILLION * factor) for factor in (0.1, 1, 10)]
    table = large(kind, 5).table(sizes[-1], 0)
    runs = pd.DataFrame({n: fit_then_deciles(kind, table.head(n), roles_of(table)) for n in sizes})
    return runs.assign(**{f"{b} / {a}": runs[b] / runs[a] for a, b in pairwise(sizes)})


def growth():
    for kind in KINDS:
        show(f"Seconds by rows: {kind}", apart(by_size, kind))


def write_arms(path):
    large("arms", 5).table(round(SHARE * 10 * MILLION), 0).to_parquet(path)


def from_file(path, scheduler=None):
    warm_up()
    roles = {"outcome": "y", "treatment": "t0", "confounders": "x*"}
    return fit_then_deciles("arms", path, roles, scheduler)


def dask():
    """Neither side's time includes starting a process or importing the library."""
    from distributed import Client

    with tempfile.TemporaryDirectory() as folder:
        apart(write_arms, path := Path(folder, "arms.parquet"))
        local = apart(from_file, path)
        with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
            client.run(warm_up)
            remote = from_file(path, client)
    runs = pd.DataFrame({"local": local, "Dask": remote, "ratio": remote / local})
    show("Seconds with two worker processes", runs)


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


PARTS = (tables, adverts, curves, growth, dask, bias, summaries)

if __name__ == "__main__":
    for part in [part for part in PARTS if part.__name__ in sys.argv] or PARTS:
        part()
