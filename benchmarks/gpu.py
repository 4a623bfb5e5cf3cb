"""The PyTorch models on a GPU beside the CPU: whether they agree, and which is quicker."""

import argparse
import warnings

import numpy as np
import pandas as pd
import torch

import dodensity as dd
from benchmarks.common import roles_of, show
from benchmarks.meter import timed
from benchmarks.sequences import MONTHS, SCENARIOS

SCENARIO, NEW_ROWS = SCENARIOS["recovery"], 5000
MODELS = {
    "Flow": lambda device: dd.models.Flow(device=device),
    "MCD:MLP": lambda device: dd.models.ClassifierMCD("mlp", device=device),
    "CNNLSTM": lambda device: dd.models.CNNLSTM(
        steps=[f"x{j}" for j in range(MONTHS)], device=device
    ),
}


def answers(model, table, n_jobs, **options):
    seconds, study = timed(
        lambda: dd.fit(table, **roles_of(table), model=model, folds=2, n_jobs=n_jobs, **options)
    )
    new = SCENARIO.table(NEW_ROWS, seed=1)
    likelihood = dd.metrics.mean_log_likelihood(study.conditional(new, new.t0), new.y)
    return seconds, study.do(1).mean() - study.do(0).mean(), likelihood


def compare(name, n_rows, n_jobs):
    """Another seed on the CPU shows how large a gap means nothing."""
    table, model = SCENARIO.table(n_rows, seed=0), MODELS[name]
    _, reseeded, _ = answers(model("cpu"), table, n_jobs, seed=1)
    _, first, _ = answers(model("cuda"), table, n_jobs)
    # Those two also paid for the imports and for loading the GPU's kernels.
    cpu_seconds, cpu, cpu_likelihood = answers(model("cpu"), table, n_jobs)
    gpu_seconds, gpu, gpu_likelihood = answers(model("cuda"), table, n_jobs)
    return {
        "CPU s": cpu_seconds,
        "GPU s": gpu_seconds,
        "GPU over CPU": gpu_seconds / cpu_seconds,
        "effect": cpu.value,
        "gap in s.e.": abs(gpu.value - cpu.value) / cpu.std_error,
        "seed's gap": abs(reseeded.value - cpu.value) / cpu.std_error,
        "log-likelihood gain": gpu_likelihood - cpu_likelihood,
        "repeats": np.array_equal(first.value, gpu.value),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--rows", nargs="+", type=int, default=[2000, 50_000])
    parser.add_argument("--n-jobs", type=int, default=2)
    args = parser.parse_args()
    warnings.simplefilter("ignore", dd.OverlapWarning)
    machine = f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}"
    for name in args.models:
        runs = {n_rows: compare(name, n_rows, args.n_jobs) for n_rows in args.rows}
        show(f"{name} by rows, on {machine}", pd.DataFrame.from_dict(runs, orient="index"))
