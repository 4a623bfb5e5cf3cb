"""What the engine asks of anything that it cross-fits."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

from dodensity.arrays import Array, Rng
from dodensity.data.rows import Rows
from dodensity.engine.settings import Settings


@dataclass(frozen=True)
class Training:
    """What a nuisance is fitted from, in one fold."""

    rows: Rows
    all_folds: Rows  # only for what the folds must agree on, such as the edges of bins
    fitted: Mapping[Nuisance, Any]  # this fold's predictors of what the nuisance `needs`
    settings: Settings
    rng: Rng


class Calibration(NamedTuple):
    """A last step for a nuisance's predictions, which is the same in every fold."""

    apply: Callable[[Array], Array]
    notes: tuple[str, ...] = ()


class Nuisance(Protocol):
    """A function that a score needs and that must be estimated. Frozen, since it is its own key.

    Attributes
    ----------
    stream
        A number that no other nuisance has, which seeds its fits.
    needs
        Those that must be fitted before it.
    is_stored
        Whether its predictor is a function from `Rows` to an array, which is worked out once for
        every row. Otherwise scores are handed the predictors themselves.
    is_cross_fitted
        False if it cannot overfit the scores, so that one fit on all rows serves every fold.
    """

    stream: ClassVar[int]
    needs: ClassVar[tuple[Nuisance, ...]] = ()
    is_stored: ClassVar[bool] = True
    is_cross_fitted: ClassVar[bool] = True

    def fit(self, training: Training) -> Any:
        """A predictor; or None, in every fold, if this study has no use for one."""

    def calibration(self, held_out: Array, rows: Rows, settings: Settings) -> Calibration | None:
        """Fitted to the held-out predictions of all folds together."""
        return None
