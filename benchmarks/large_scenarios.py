"""Simulations for large tables, whose effects are known exactly or to many digits."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
from scipy.special import expit

from benchmarks.scenarios import Scenario, logistic, noise, normal

ADVERT_ROWS = 13_979_592
_BATCH_ROWS = 1_000_000


def _risk(x):
    return 0.7 * x[0] - 0.5 * np.tanh(2 * x[1]) + 0.3 * x[2] * x[3] + 0.3 * (x[4] > 0.5)


def _level(x):
    x = x.T
    return x[0] + np.sin(2 * x[1]) + 0.5 * x[2] * x[3] + 0.5 * (x[4] > 0.5) + 0.2 * x[5:10].sum(0)


def oracle_effect(table):
    """AIPW's mean effect on a table of arms, given the true models."""
    x, t = table.filter(regex="^x").to_numpy(), table.t0.to_numpy()
    chance, effects = expit(_risk(x.T)), 1 + 0.5 * x[:, 0]
    errors = table.y.to_numpy() - _level(x) - t * effects
    return np.mean(effects + errors * np.where(t, 1 / chance, -1 / (1 - chance)))


def _outcome(x, t, rng):
    """The mean effect of one unit of treatment is 1."""
    t = t if t.ndim == 1 else t.mean(1)
    return _level(x) + t * (1 + 0.5 * x[:, 0]) + np.exp(0.2 * x[:, 1]) * noise(t, rng)


def large(kind, n_columns=20):
    """At least 5 confounders, of which up to 10 matter."""
    covariates, chances = normal(n_columns), logistic(_risk)
    if kind == "arms":
        return Scenario(covariates, chances, _outcome)
    if kind == "two outcomes":
        return Scenario(
            covariates,
            chances,
            lambda x, t, rng: (
                _outcome(x, t, rng)[:, None] * [1, 0.5] + rng.normal(size=(len(t), 2))
            ),
        )
    shape = {"dose": (), "two doses": (2,)}[kind]
    return Scenario(
        covariates,
        None,
        _outcome,
        (np.zeros(shape).tolist(), np.ones(shape).tolist()),
        doses=lambda x, rng: (0.5 * _risk(x.T) + rng.normal(size=(*shape, len(x)))).T,
    )


KINDS = ("arms", "dose", "two doses", "two outcomes")


def rugged_doses(n_rows, seed):
    """An outcome that needs trees and a varying shape, and that has a floor and a ceiling."""
    table, rng = large("dose", 10).table(n_rows, seed), np.random.default_rng([seed, 10])
    x, t = table.filter(regex="^x").to_numpy().T, table.t0.to_numpy()
    corner = (x[3] > 0.3) & (x[5] < 0.5) & (x[6] > -0.4) & (t > 0.2)
    skewed = np.sign(x[1] + 0.5 * t) * (rng.exponential(size=n_rows) - 1)
    y = table.y + 2 * np.sin(2 * x[0] * x[1]) * (x[2] > 0) + 2 * corner + 2 * skewed
    return table.assign(y=np.clip(50 + 10 * y, 10, 100))


def write_adverts(path, n=ADVERT_ROWS, seed=0):
    """A file with the columns of the Criteo uplift data.

    Returns each outcome's true mean effect, and the estimate of AIPW given the true models.

    As there, each feature is mostly one value. Unlike there, treatment is confounded.
    """
    rng, totals, writer = np.random.default_rng([seed, 9]), np.zeros((2, 2)), None
    for start in range(0, n, _BATCH_ROWS):
        size = min(_BATCH_ROWS, n - start)
        active = rng.random((12, size)) < np.linspace(0.7, 0.05, 12)[:, None]
        x = active * rng.normal(size=(12, size))
        chance = expit(1.83 + 0.4 * x[0] - 0.3 * np.abs(x[1]) + 0.2 * active[2])
        treated = rng.random(size) < chance
        interest = 0.8 * x[0] - 0.6 * np.abs(x[1]) + 0.5 * active[2] + 0.4 * x[3] * x[4]
        visits = expit(-3.61 + interest + np.array([[0], [0.25]]) * (1 + active[5]))
        buys = expit(-3.2 + 0.4 * x[0] + np.array([[0], [0.25]]))
        visit = rng.random(size) < np.where(treated, visits[1], visits[0])
        conversion = visit & (rng.random(size) < np.where(treated, buys[1], buys[0]))
        for total, y, means in zip(
            totals, (visit, conversion), (visits, visits * buys), strict=True
        ):
            errors = np.where(treated, (y - means[1]) / chance, (means[0] - y) / (1 - chance))
            total += np.sum(means[1] - means[0]) + np.array([0, errors.sum()])
        exposure = treated & (rng.random(size) < 0.036)
        flags = {
            "treatment": treated,
            "conversion": conversion,
            "visit": visit,
            "exposure": exposure,
        }
        columns = {f"f{j}": 10 + j + own for j, own in enumerate(x)}
        batch = pa.table(columns | {name: flag.astype(int) for name, flag in flags.items()})
        writer = writer or pyarrow.parquet.ParquetWriter(path, batch.schema)
        writer.write_table(batch)
    writer.close()
    return pd.DataFrame(totals / n, ["visit", "conversion"], ["truth", "oracle"])


def dense(n_columns):
    """Every confounder matters a little, to both the arm and the outcome."""

    def outcome(x, t, rng):
        return t + 2 * x.sum(1) / np.sqrt(n_columns) + noise(t, rng)

    return Scenario(
        normal(n_columns), logistic(lambda x: 0.6 * x.sum(0) / np.sqrt(len(x))), outcome
    )
