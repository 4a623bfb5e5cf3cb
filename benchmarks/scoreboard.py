"""Error, coverage, width and CPU time on each simulated design, beside an oracle's."""

import argparse
import ast
import inspect
import os
import sys
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed, parallel_config
from threadpoolctl import threadpool_limits

import dodensity as dd
from benchmarks.designs import DESIGNS, FAMILIES, run
from benchmarks.score_tables import COLUMNS, KEYS, changes, paired, scoreboard


def designs_named(pattern):
    names = [name for name, design in DESIGNS.items() if design.family == pattern]
    if names := names or [name for name in DESIGNS if fnmatchcase(name, pattern)]:
        return names
    known = "".join(f"\n  {family}: {', '.join(own)}" for (family, _), own in FAMILIES.items())
    raise argparse.ArgumentTypeError(f"no family or design is {pattern!r}. These are:{known}")


def option(text):
    name, _, value = text.partition("=")
    known = inspect.signature(dd.fit).parameters
    if name not in known or not value:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, with one of {', '.join(known)}")
    try:
        return name, ast.literal_eval(value)
    except ValueError, SyntaxError:
        return name, value


def count(text, least=1):
    if not text.isdecimal() or int(text) < least:
        raise argparse.ArgumentTypeError(f"expected a whole number from {least}, not {text!r}")
    return int(text)


def new_file(text):
    path = Path(text)
    if path.exists():
        raise argparse.ArgumentTypeError(f"{path} exists. Remove it, or name another file")
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise argparse.ArgumentTypeError(f"{path.parent} is not a folder that can be written to")
    return path


def saved_runs(text):
    try:
        return pd.read_csv(text, usecols=COLUMNS)
    except (OSError, ValueError) as error:
        raise argparse.ArgumentTypeError(f"{text} is not a file from --save: {error}") from error


def make_parser():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scoreboard", description=__doc__)
    add = parser.add_argument
    add("designs", nargs="*", type=designs_named, help="families, designs or patterns like 'peak*'")
    add("--runs", type=count, help="of each design, in place of its family's number")
    add("--first-seed", type=lambda text: count(text, 0), default=0, help="by default 0")
    add("--rows", type=count, help="in each table, in place of the design's n")
    add("--option", type=option, action="append", default=[], help="NAME=VALUE, for dd.fit")
    add("--save", type=new_file, metavar="FILE", help="write each run's results, as CSV")
    add("--load", type=saved_runs, metavar="FILE", help="show saved runs, and run nothing")
    add("--against", type=saved_runs, metavar="FILE", help="compare with saved runs, seed by seed")
    add("--n-jobs", type=count, default=2, help="worker processes; by default 2")
    return parser


def planned(names, args):
    jobs = [
        (name, args.rows or DESIGNS[name].n, args.first_seed + k)
        for name in names
        for k in range(args.runs or DESIGNS[name].runs)
    ]
    return pd.DataFrame(jobs, columns=KEYS)


def run_jobs(jobs, options, n_jobs):
    rows = []
    # One thread each, since threads that wait for work would count as CPU time.
    with threadpool_limits(1), parallel_config("loky", inner_max_num_threads=1):
        calls = (delayed(run)(*job, options) for job in jobs.itertuples(index=False))
        for row in Parallel(n_jobs, return_as="generator")(calls):
            rows.append(row)
            if sys.stderr.isatty():
                print(f"{len(rows):,} of {len(jobs):,} runs", end="\r", file=sys.stderr)
    return pd.DataFrame(rows, columns=COLUMNS)


def main(arguments=None):
    parser = make_parser()
    args = parser.parse_args(arguments)
    names = [name for name in DESIGNS if not args.designs or any(name in d for d in args.designs)]
    if args.load is None:
        runs = planned(names, args)
    elif args.runs or args.first_seed or args.rows or args.option:
        parser.error("--load runs nothing, so it takes no --runs, --first-seed, --rows or --option")
    elif (runs := args.load[args.load.design.isin(names)] if args.designs else args.load).empty:
        parser.error("the file of --load has none of these designs")
    if args.against is not None and runs[KEYS].merge(args.against[KEYS]).empty:
        parser.error("the file of --against shares no design, n and seed with these runs")

    if args.load is None:
        runs = run_jobs(runs, dict(args.option), args.n_jobs)
    if args.save:
        runs.to_csv(args.save, index=False, mode="x")
    print(scoreboard(runs))
    for design, reason in runs.groupby("design", sort=False).refusal.first().dropna().items():
        print(f"The first refusal of {design}: {reason}", file=sys.stderr)
    if args.against is not None:
        now, before = paired(runs, args.against)
        print("\nNow against before, with standard errors; * is beyond noise at 5%.\n")
        print(changes(now, before))
        for design in now.design[~np.isclose(now.oracle_error, before.oracle_error)].unique():
            print(f"The design or the oracle of {design} has changed since.", file=sys.stderr)


if __name__ == "__main__":
    main()
