"""The table of main figures, which printing, files and the command line all read."""

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dodensity.results.estimate import Estimate

if TYPE_CHECKING:
    from dodensity.results.distribution import Distribution

QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)
_MAX_MASSES = 6


class Summary(pd.DataFrame):
    """A plain frame that prints whole, since pandas would elide the estimates."""

    def __repr__(self) -> str:
        return self.to_string(index=False, float_format="{:.5g}".format)


def summarise(
    arms: "Sequence[Distribution]", reference: "Distribution | None", level: float
) -> pd.DataFrame:
    """For each statistic: every arm's own figure, then each one's difference from the reference."""
    distributions = [*arms, *([reference] if reference else [])]
    masses = _largest_masses(distributions)
    names = ["mean", "std", *(f"q{p}" for p in QUANTILES), *(f"P(y={y:.10g})" for y in masses)]
    figures = [[d.mean(), d.std(), d.quantile(QUANTILES), d.pmf(masses)] for d in distributions]

    def block(estimates: list[Estimate], *sources: "Distribution") -> pd.DataFrame:
        frame = pd.concat([e.to_frame(level).iloc[:, -4:] for e in estimates], ignore_index=True)
        return labelled(frame, "statistic", names, sources).assign(
            # Within an arm, the rows behind two treatments are the same ones as far as they go.
            missing_outcomes=np.max([s.context.missing_by_arm for s in sources], 0).sum(),
            missing_treatments=sources[0].context.missing_treatments,
        )

    blocks = [block(own, arm) for arm, own in zip(distributions, figures, strict=True)]
    if reference:
        for arm, own in zip(arms, figures, strict=False):
            gaps = [a - b for a, b in zip(own, figures[-1], strict=True)]
            blocks.append(block(gaps, arm, reference))
    return Summary(pd.concat(blocks).sort_index(kind="stable").reset_index(drop=True))


def stacked(key: str, tables: Mapping[Any, pd.DataFrame]) -> pd.DataFrame:
    """The tables one below the other, with their names in a first column `key`."""
    return pd.concat(tables, names=[key]).reset_index(0).reset_index(drop=True)


def by_outcome(tables: Mapping[Hashable, pd.DataFrame]) -> pd.DataFrame:
    """The outcomes' summaries, one below the other, with a first column `outcome`."""
    return Summary(stacked("outcome", tables))


def labelled(
    frame: pd.DataFrame, key: str, names: str | list[Any], sources: "Sequence[Distribution]"
) -> pd.DataFrame:
    """Puts the columns `key`, treatment and reference in front."""
    frame.insert(0, key, names)
    return with_labels(frame, sources, 1)


def with_labels(frame: pd.DataFrame, sources: "Sequence[Distribution]", at: int) -> pd.DataFrame:
    """Inserts the columns treatment and reference."""
    labels: list[Any] = [*(source.context.table_label for source in sources), None]
    for position, role in enumerate(("treatment", "reference")):
        # As objects, or pandas would turn the label 0 into 0.0 beside a None.
        frame.insert(at + position, role, pd.Series([labels[position]] * len(frame), dtype=object))
    return frame


def _largest_masses(arms: "Sequence[Distribution]") -> list[float]:
    totals = pd.Series(sum(arm.point_masses().value for arm in arms), arms[0]._grid.support.masses)
    return np.sort(totals.nlargest(_MAX_MASSES).index).tolist()
