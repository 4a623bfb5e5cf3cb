"""The time of every public feature, by size of table, through the API and the command line.

Arguments narrow it, as in `python -m benchmarks.features api arms dose 10000x20`.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import dodensity as dd
from benchmarks.common import show
from benchmarks.large_scenarios import KINDS, large
from benchmarks.meter import apart, command, peak_gb, timed
from benchmarks.yardsticks import DECILES

SHAPES = ["500x5", "500x100", "10000x5", "10000x100", "100000x5", "1000000x5", "1000000x100"]
SEED = 0


def roles(table):
    return {"outcome": list(table.filter(regex="^y")), "treatment": list(table.filter(regex="^t"))}


def questions(kind, study, table, folder):
    """Each may use what those before it have computed."""
    t, reference = large(kind).levels[::-1]
    one, new = study[study.outcomes[0]], table.head(len(table) // 10)

    def deciles():
        return (one.do(t).quantile(DECILES) - one.do(reference).quantile(DECILES)).band()

    def versus():
        return one.compare(t, reference)

    asked = {
        "deciles with bands": deciles,
        "a subgroup": lambda: one.compare(t, reference, {"x0": pd.Interval(0, np.inf)}).summary(),
        "tests, distances": lambda: (versus().test("shift"), versus().distance("kl").interval()),
        "diagnostics": lambda: one.diagnostics([t, reference]),
        "harmed": lambda: versus().harmed(),
        "cate, n/10 rows": lambda: study.cate(new, t, reference),
        "quantiles, n/10 rows": lambda: study.conditional(new, t).quantile(0.5),
    }
    if kind == "arms":
        asked["sensitivity"] = lambda: versus().sensitivity(1.5).mean().interval()
        asked["breakdown"] = lambda: versus().breakdown()
        asked["decompose"] = lambda: study.decompose(t, reference).mean()
    if kind == "dose":
        asked["curve of 20 doses"] = lambda: study.curve(np.linspace(-1.5, 1.5, 20)).mean().band()
    if kind == "two outcomes":
        asked["joint event"] = lambda: study.do(t).probability(lambda Y: (Y > 0).all(1))
        asked["joint region"] = lambda: study.do(t).region().contains([0, 0])
    return asked | {"report": lambda: study.report(Path(folder, "report.html"))}


def through_api(kind, n_rows, n_columns):
    table, fit = large(kind, n_columns).table(n_rows, SEED), dd.fit
    seconds, study = timed(lambda: fit(table, confounders="x*", **roles(table)))
    with tempfile.TemporaryDirectory() as folder:
        asked = questions(kind, study, table, folder)
        return {"fit": seconds, **{k: timed(ask)[0] for k, ask in asked.items()}, "GB": peak_gb()}


def write(kind, n_rows, n_columns, path):
    table = large(kind, n_columns).table(n_rows, SEED)
    table.to_csv(path, index=False, float_format="%.6g")
    return [f"--{role}={','.join(names)}" for role, names in roles(table).items()]


def through_command_line(kind, n_rows, n_columns):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        words = ["estimate", path, "--confounders=x*", *apart(write, kind, n_rows, n_columns, path)]
        plain, full = command(*words), command(*words, "--out", Path(folder, "out"))
    return {"summary": plain[0], "--out": full[0], "GB": full[1]}


def main(wanted):
    shapes = [word for word in wanted if word[0].isdigit()] or SHAPES
    ways = {"api": lambda *job: apart(through_api, *job), "cli": through_command_line}
    for way in [way for way in ways if way in wanted] or ways:
        for kind in [kind for kind in KINDS if kind in wanted] or KINDS:
            runs = {shape: ways[way](kind, *map(int, shape.split("x"))) for shape in shapes}
            show(f"Seconds: {kind}, {way}", pd.DataFrame(runs))


if __name__ == "__main__":
    main(sys.argv[1:])
