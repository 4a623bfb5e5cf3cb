"""Kim's table: four joint models on the paper's mixtures, and on curved and skewed laws."""

import argparse
import time
from itertools import product

import dodensity as dd
from benchmarks.common import fit_simulated, run_all, show, warm_up
from benchmarks.joint_scenarios import KIM, OWN
from dodensity.models.catalogue import JOINT_MODELS

N_ROWS, TEST_ROWS, REGION_ROWS = 2000, 2000, 500


def run(name, model, seed):
    warm_up(model)
    scenario = (KIM | OWN)[name]
    table, test = scenario.table(N_ROWS, seed), scenario.table(TEST_ROWS, 10**6 + seed)
    x, t, y = (test.filter(regex=f"^{role}").to_numpy() for role in "xty")
    start = time.process_time()
    study = fit_simulated(table, model=model)
    seconds = time.process_time() - start
    likelihood = dd.metrics.mean_log_likelihood(study.conditional(test, t[:, 0]), y)
    few = slice(TEST_ROWS if model == "GaussianMixture" else REGION_ROWS)
    laws, effects = study.conditional(test[few], t[few, 0]), study.cate(test, 1, 0)
    row = {
        "scenario": name,
        "model": model,
        "log-likelihood": likelihood,
        "gap": scenario.log_density(x, t[:, 0], y).mean() - likelihood,
        "coverage": dd.metrics.region_coverage(laws.region(0.9), y[few]),
        "ellipsoid": dd.metrics.region_coverage(laws.region(0.9, "ellipsoid"), y[few]),
        "CATE RMSE": dd.metrics.cate_rmse(effects, scenario.effect(x)),
        "CATE bias": dd.metrics.cate_bias(effects, scenario.effect(x)),
        "fit seconds": seconds,
    }
    if model == "GaussianMixture" and name in KIM:
        untreated, draws = study.do(0), scenario.truth(0, 4000, 10**6 + seed)
        row["do(0) log-density"] = dd.metrics.mean_log_likelihood(untreated, draws)
        row["do(0) coverage"] = dd.metrics.region_coverage(untreated.region(0.9), draws)
    return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", default=list(KIM | OWN))
    parser.add_argument("--models", nargs="*", default=JOINT_MODELS)
    parser.add_argument("--runs", type=int, default=2)
    parser.add_argument("--first-seed", type=int, default=0)
    args = parser.parse_args()
    seeds = range(args.first_seed, args.first_seed + args.runs)
    runs = run_all(run, product(args.scenarios, args.models, seeds))
    show("Joint models", runs.groupby(["scenario", "model"], sort=False).mean())
