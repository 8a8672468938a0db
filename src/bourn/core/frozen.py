"""The base of every model: a value that does not change once it is built."""

from typing import Any


class Frozen:
    def _set(self, **fields: Any) -> None:
        """For constructors."""
        self.__dict__.update(fields)

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"a {type(self).__name__} cannot be changed; build a new one")

    def __delattr__(self, name: str) -> None:
        self.__setattr__(name, None)
