"""Events about several outcomes, as users state them."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dodensity.arrays import Array
from dodensity.data.frames import find_column
from dodensity.errors import InputError

Event = Callable[[Any], Any] | Mapping[Hashable, Any]


class Outcomes(np.ndarray):
    """Rows x outcomes. `y["wage"]` and `y[:, 0]` both give a column."""

    names: Sequence[Hashable] = ()

    def __getitem__(self, key: Any) -> Any:
        return np.asarray(self)[
            (..., find_column(key, self.names)) if isinstance(key, str) else key
        ]


def indicator(event: Event, names: Sequence[Hashable]) -> Callable[[Array], Array]:
    """A function from n x outcomes to n x 1."""
    if not (callable(event) or isinstance(event, Mapping)):
        raise InputError(
            "An event is a function of the outcomes, such as lambda y: y['a'] > y['b'], or a dict "
            "from outcomes to a value, a list or a pandas.Interval."
        )

    def happens(Y: Array) -> Array:
        if isinstance(event, Mapping):
            columns = [_within(Y[:, find_column(name, names)], event[name]) for name in event]
            return 1.0 * np.all([np.ones(len(Y), bool), *columns], axis=0)[:, None]
        outcomes = Y.copy().view(Outcomes)
        outcomes.names = names
        answer = np.asarray(event(outcomes))
        if answer.shape != (len(Y),) or not np.isin(answer, (0, 1)).all():
            raise InputError(
                "The event must return True or False for each row of outcomes. Join conditions "
                "with & and |, as in lambda y: (y['a'] > 0) & (y['b'] > 0)."
            )
        return answer.astype(float)[:, None]

    return happens


def _within(y: Array, wanted: Any) -> Array:
    if isinstance(wanted, tuple):
        raise InputError(
            f"{wanted!r} could be two values or a range. Use a list or pandas.Interval."
        )
    if not isinstance(wanted, pd.Interval):
        return np.isin(y, wanted)
    above = y >= wanted.left if wanted.closed_left else y > wanted.left
    return above & (y <= wanted.right if wanted.closed_right else y < wanted.right)
