"""A study's memory of what it has worked out."""

from collections.abc import Callable, Hashable
from threading import Lock
from typing import Any


class Cache:
    """Computes each value once, even if several threads ask for it. It pickles as empty."""

    def __init__(self) -> None:
        self._values: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, Lock] = {}
        self._guard = Lock()

    def get[Result](self, key: Hashable, compute: Callable[[], Result]) -> Result:
        with self.lock(key):
            if key not in self._values:
                self._values[key] = compute()
            return self._values[key]

    def put(self, key: Hashable, value: Any) -> None:
        """Unless another thread was first."""
        self.get(key, lambda: value)

    def __contains__(self, key: Hashable) -> bool:
        return key in self._values

    def lock(self, key: Hashable) -> Lock:
        with self._guard:
            return self._locks.setdefault(key, Lock())

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Cache, ()
