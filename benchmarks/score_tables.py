"""From the scoreboard's runs to its table, and to the changes since earlier runs."""

import numpy as np
import pandas as pd
from scipy import stats

KEYS = ["design", "n", "seed"]
COVERAGES = {
    "intervals": "Intervals",
    "mean_band": "Mean band",
    "quantile_band": "Quantile band",
    "cdf_band": "CDF band",
}
OURS, ORACLES = ["error", "width", "seconds"], ["oracle_error", "oracle_width"]
COLUMNS = ["family", *KEYS, "measure", *OURS, *COVERAGES, *ORACLES, "oracle_intervals", "refusal"]


def summary(runs):
    """A row for each design, and one for each family after its designs."""
    is_refused, is_number = runs.refusal.notna(), runs.measure == "RMSE"
    runs = runs.assign(refused=is_refused, bias=runs.error.where(is_number))
    # A refusal counts as not covering, and leaves the oracle's run out too.
    has_limits = runs.groupby("design")[list(COVERAGES)].transform("count") > 0
    has_limits["intervals"] |= is_refused.groupby(runs.design).transform("all")
    for name in COVERAGES:
        runs[name] = runs[name].mask(is_refused & has_limits[name], 0)
    runs.loc[is_refused, ORACLES] = np.nan
    spread = runs[is_number].groupby(["family", "design"]).oracle_error.std()
    errors, power = ["error", "oracle_error"], 1 + is_number
    runs[errors] = runs[errors].pow(power, axis=0)

    pooled = dict.fromkeys([*COVERAGES, "oracle_intervals"], "mean")
    pooled |= {"seed": "size", "refused": "sum"}
    means = dict.fromkeys(["n", "power", "bias", *OURS, *ORACLES], "mean")
    designs = runs.assign(power=power).groupby(["family", "design"], sort=False).agg(pooled | means)
    designs[errors] = designs[errors].pow(1 / designs.power, axis=0)
    designs["error_ratio"] = designs.error / designs.oracle_error
    designs["width_ratio"] = designs.width / designs.oracle_width.fillna(3.92 * spread)

    with np.errstate(divide="ignore"):
        logs = np.log(designs[[*OURS, "error_ratio", "width_ratio"]])
    families = runs.groupby("family").agg(pooled).join(np.exp(logs.groupby("family").mean()))
    table = pd.concat([designs, families.assign(design="").set_index("design", append=True)])
    order = pd.Index(runs.family.unique()).get_indexer(table.index.get_level_values("family"))
    return table.iloc[np.argsort(order, kind="stable")].rename(columns={"seed": "runs"})


def scoreboard(runs):
    table = summary(runs)
    error = table.error.where(table.n.notna())  # a family's errors have no common unit
    cells = {
        "n": _cells(table.n, ",.0f"),
        "Runs": _cells(table.runs, ",.0f"),
        "Refused": _cells(table.refused, ".0f"),
        "Error": _cells(error, ".3f"),
        "Bias": _cells(table.bias, "z.3f"),
        "Error ratio": _cells(table.error_ratio, ".2f"),
        "Width ratio": _cells(table.width_ratio, ".2f"),
        "Oracle's intervals": _cells(100 * table.oracle_intervals, ".1f"),
        **{title: _cells(100 * table[name], ".1f") for name, title in COVERAGES.items()},
        "CPU s": _cells(table.seconds, ".2f"),
    }
    return _markdown(pd.DataFrame(cells))


def paired(runs, earlier):
    """The runs that both have, in one order. Sizes count only where both answered."""
    shared = runs[KEYS].merge(earlier[KEYS])
    now, before = shared.merge(runs), shared.merge(earlier)
    before["family"] = now.family
    for side in (now, before):
        side.loc[now.refusal.notna() | before.refusal.notna(), OURS] = np.nan
    return now, before


def changes(now, before):
    """Of paired runs: ratios of error, width and time, and changes in coverage, in points."""

    def change(is_kept):
        new, old = summary(now[is_kept]), summary(before[is_kept])
        with np.errstate(divide="ignore"):
            ratios = np.log(new[OURS] / old[OURS])
        return ratios.join(100 * (new[list(COVERAGES)] - old[list(COVERAGES)]))

    table, value = summary(now), change(now.seed.notna())
    seeds = pd.concat([now, now.assign(design="")]).groupby(["family", "design"]).seed.nunique()
    seeds = seeds.reindex(value.index).where(lambda count: count > 1)
    # A jackknife over seeds, because designs that share a seed may share its random numbers.
    left_out = now.seed.unique() if now.seed.nunique() > 1 else []
    moves = (change(now.seed != seed).reindex(value.index) - value for seed in left_out)
    errors = sum((move**2 for move in moves), 0 * value).mul(1 - 1 / seeds, axis=0) ** 0.5
    # Under 1e-9 is rounding, which can be the same in every run and so have no spread.
    is_clear = value.abs() > errors.mul(stats.t.ppf(0.975, seeds - 1), axis=0) + 1e-9
    value[OURS] = np.exp(value[OURS])
    errors[OURS] *= value[OURS]

    refused = _cells(summary(before).refused, ".0f") + " to " + _cells(table.refused, ".0f")
    cells = {"Pairs": _cells(table.runs, ",.0f"), "Refused": refused}
    for name, title in ({"error": "Error", "width": "Width", "seconds": "CPU"} | COVERAGES).items():
        forms = (".3f", ".3f") if name in OURS else ("+z.1f", ".1f")
        text = _cells(value[name], forms[0]) + " (" + _cells(errors[name], forms[1]) + ")"
        cells[title] = text.mask(is_clear[name], text + " *").where(value[name].notna(), "-")
    return _markdown(pd.DataFrame(cells))


def _cells(values, form):
    return values.map(lambda value: "-" if pd.isna(value) else format(value, form))


def _markdown(cells):
    """Padded, so that it also reads in a terminal."""
    names = [f"`{design}`" if design else f"**{family}**" for family, design in cells.index]
    rows = [["Design", *cells], *([n, *row] for n, row in zip(names, cells.values, strict=True))]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    widths = [max(width, 3) for width in widths]
    rows.insert(1, ["-" * first, *("-" * (width - 1) + ":" for width in widths)])
    lines = ([name.ljust(first), *map(str.rjust, row, widths, strict=True)] for name, *row in rows)
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
