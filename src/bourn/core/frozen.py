"""The base of every model: a value that does not change once it is built."""

import functools
import inspect
from typing import Any, Self

from bourn.core.errors import InputError
from bourn.core.recipe import Recipe, arrays_in, rebuilt


@functools.cache
def _argument_names(cls: type) -> list[str]:
    return list(inspect.signature(cls).parameters)


class Frozen:
    """Each argument of the constructor is kept, checked, as the attribute of the same name."""

    @functools.cached_property
    def recipe(self) -> Recipe:
        cls: type = type(self)
        return Recipe(cls, {name: getattr(self, name) for name in _argument_names(cls)})

    def replace(self, **changes: Any) -> Self:
        """The same, with some arguments changed: its own, or those of a model inside it."""
        own, paths = self.recipe.arguments, {}
        inner = [path for path, _ in arrays_in(self)] if changes.keys() - own else []
        for name, value in changes.items():
            found = [name] if name in own else [p for p in inner if p.endswith(f".{name}")]
            if len(found) != 1:
                raise InputError(f"{name} is not one of {', '.join(own)}")
            paths[found[0]] = value
        changed: Self = rebuilt(self, paths)
        return changed

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(self.recipe.maker, **self.recipe.arguments), ()

    def _set(self, **fields: Any) -> None:
        """For constructors."""
        self.__dict__.update(fields)

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"a {type(self).__name__} cannot be changed; build a new one")

    def __delattr__(self, name: str) -> None:
        self.__setattr__(name, None)
