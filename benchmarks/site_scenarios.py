"""Studies in which the site confounds, and the rows of a site are not independent.

Each is (n, size, seed) -> table, roles, (treatment, reference), true effect on the mean.
"""

import numpy as np
import pandas as pd
from scipy.special import expit


def _start(n, size, seed):
    rng, site = np.random.default_rng([seed, 14]), np.arange(n) // size
    return rng, site, rng.normal(size=site[-1] + 1)[site], rng.normal(size=n)


def _treated(rng, log_odds):
    return 1 * (rng.random(len(log_odds)) < expit(log_odds))


def _study(site, x, t, y, cluster="site", **others):
    table = pd.DataFrame({"site": [f"s{k}" for k in site], "x": x, "t": t, "y": y} | others)
    confounders = ["x", "site", *(name for name in others if name != cluster)]
    return table, {"outcome": "y", "treatment": "t", "confounders": confounders, "cluster": cluster}


def sites(n, size, seed):
    rng, site, level, x = _start(n, size, seed)
    t = _treated(rng, 0.8 * level + 0.5 * x)
    return *_study(site, x, t, t + 2 * level + x + rng.normal(size=n)), (1, 0), 1.0


def curved(n, size, seed):
    """The effect differs by site, and a column confounds strongly and not in a line."""
    rng, site, level, x = _start(n, size, seed)
    x = x + 0.5 * level
    t = _treated(rng, 0.5 * level + np.abs(x) - 0.9)
    effect = 1 + 0.5 * rng.normal(size=n)[site]
    y = effect * t + 2 * level + x**2 + (1 + t / 2) * rng.normal(size=n)
    return *_study(site, x, t, y), (1, 0), 1.0


def binary(n, size, seed):
    rng, site, level, x = _start(n, size, seed)
    t = _treated(rng, 0.8 * level + 0.5 * x)
    z = np.random.default_rng(0).normal(-1, np.sqrt(1.25), 1_000_000)
    y = _treated(rng, t - 1 + level + 0.5 * x)
    return *_study(site, x, t, y), (1, 0), np.mean(expit(z + 1) - expit(z))


def skewed(n, size, seed):
    rng, site, level, x = _start(n, size, seed)
    t = _treated(rng, 0.8 * level + 0.5 * x)
    y = np.exp(0.5 * (t + level + x + rng.normal(size=n)))
    return *_study(site, x, t, y), (1, 0), np.expm1(0.5) * np.exp(3 / 8)


def incomplete(n, size, seed):
    """Whether the outcome is seen depends on the site and the arm."""
    table, *rest = sites(n, size, seed)
    rng, _, level, _ = _start(n, size, seed)
    is_seen = _treated(rng.spawn(1)[0], 2 + level * (table.t - 0.5))
    return table.assign(y=table.y.where(is_seen == 1)), *rest


def panel(n, size, seed):
    """Both the treatment and the noise persist from one period to the next."""
    rng, site, level, x = _start(n, size, seed)
    period, (pull, noise) = np.arange(n) % size, rng.normal(size=(2, n))
    for k in np.flatnonzero(period):
        pull[k], noise[k] = 0.6 * pull[k - 1] + 0.8 * pull[k], 0.6 * noise[k - 1] + 0.8 * noise[k]
    t = 1 * (0.3 * level + 0.2 * x + 0.5 * (period / size - 0.5) + pull > 0)
    y = t + 2 * level + x + 2 * period / size + noise
    return *_study(site, x, t, y, period=period), (1, 0), 1.0


def classes(n, size, seed):
    """Each site has four clusters, and rows are treated one by one."""
    rng, site, level, x = _start(n, size, seed)
    group = np.arange(n) // (size // 4)
    t = _treated(rng, 0.8 * level + 0.5 * x)
    y = t + 2 * level + 0.5 * rng.normal(size=n)[group] + x + rng.normal(size=n)
    return *_study(site, x, t, y, "group", group=group), (1, 0), 1.0


def whole_classes(n, size, seed):
    """Each site has four clusters, of which one or three are treated whole."""
    rng, site, level, x = _start(n, size, seed)
    group = np.arange(n) // (size // 4)
    t = 1 * (group % 4 < np.where(level > 0, 3, 1))
    y = t + 2 * level + 0.5 * rng.normal(size=n)[group] + x + rng.normal(size=n)
    return *_study(site, x, t, y, "group", group=group), (1, 0), 1.0


def dose(n, size, seed):
    rng, site, level, x = _start(n, size, seed)
    t = 0.6 * level + 0.4 * x + rng.normal(size=n)
    y = t + t**2 / 2 + 2 * level + x + rng.normal(size=n)
    return *_study(site, x, t, y), (1, 0), 1.5


def two_doses(n, size, seed):
    rng, site, level, x = _start(n, size, seed)
    t, u = 0.6 * level + 0.4 * x + rng.normal(size=(2, n))
    table, roles = _study(site, x, t, t - u / 2 + 2 * level + x + rng.normal(size=n))
    return table.assign(u=u), roles | {"treatment": ["t", "u"]}, ((1, 0), (0, 0)), 1.0


SCENARIOS = [sites, curved, binary, skewed, incomplete, panel, classes, whole_classes]
SCENARIOS += [dose, two_doses]
