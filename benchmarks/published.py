"""Effects on the treated and a decomposition, beside published figures."""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import dodensity as dd
from benchmarks.common import show
from benchmarks.yardsticks import DECILES

# The Counterfactual package's vignette: effects of union membership on members, and their errors.
UNION = [0.239, 0.208, 0.218, 0.190, 0.157, 0.150, 0.0714, 0.0173, -0.00794]
UNION_ERRORS = [0.0604, 0.052, 0.0435, 0.0398, 0.0395, 0.0399, 0.038, 0.0332, 0.0766]
# The ddecompose package's README.
DECOMPOSITION = {
    "total": [0.0625, 0.0312, 0.0071, -0.0021, 0.0040, 0.0225, 0.0444, 0.1018, 0.1741],
    "composition": [0.0334, 0.0543, 0.0721, 0.0770, 0.0950, 0.0802, 0.0899, 0.1198, 0.1227],
    "structure": [0.0291, -0.0231, -0.0650, -0.0790, -0.0910, -0.0577, -0.0455, -0.0180, 0.0514],
}


def job_training():
    from causaldata import cps_mixtape, nsw_mixtape

    experiment, survey = (source.load_pandas().data for source in (nsw_mixtape, cps_mixtape))
    table = pd.concat([experiment[experiment.treat == 1], survey], ignore_index=True)
    confounders = ["age", "educ", "black", "hisp", "marr", "nodegree", "re74", "re75"]
    study = dd.fit(table, outcome="re78", treatment="treat", confounders=confounders)
    return study.decompose(1, 0).mean().structure.to_frame()


def beside(estimate, published):
    frame = estimate.to_frame().iloc[:, :3].assign(published=published)
    return frame.assign(gap=(frame.estimate - frame.published) / frame.std_error)


def union(folder):
    table = pd.read_csv(folder / "nlsw88.csv").dropna(subset=["union", "tenure", "grade"])
    table["wage"] = np.log(table.wage)
    study = dd.fit(
        table, outcome="wage", treatment="union", confounders=["tenure", "ttl_exp", "grade"]
    )
    frame = beside(study.decompose(1, 0).quantile(DECILES).structure, UNION)
    return frame.assign(gap_in_theirs=(frame.estimate - frame.published) / UNION_ERRORS)


def wages(folder):
    table = pd.read_csv(folder / "cps_men8305.csv.gz").assign(wage=lambda d: np.log(d.wage))
    confounders = ["union", "education", "experience"]
    study = dd.fit(
        table, outcome="wage", treatment="year", confounders=confounders, weights="weights"
    )
    parts = study.decompose(*study.arms[::-1]).quantile(DECILES)
    return pd.concat(
        {name: beside(getattr(parts, name), DECOMPOSITION[name]) for name in DECOMPOSITION}
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder that holds the studies' files")
    folder = parser.parse_args().folder
    warnings.simplefilter("ignore", UserWarning)
    show("NSW trainees with CPS controls; the experiment found 1,794", job_training())
    show("Union membership and log wages, NLSW 1988", union(folder))
    show("Men's log wages, 2003-05 less 1983-85", wages(folder))
