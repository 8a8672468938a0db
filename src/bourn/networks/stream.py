"""A discrete network's filter, one slice at a time."""

import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.core.recipe import Recipe
from bourn.networks import evidence


class Stream:
    """Call `update` with each step's evidence, and then read what `filter` gives for that step."""

    def __init__(self, model: Any) -> None:
        """Call ``model.stream()``."""
        self.model, self.steps, self.log_likelihood = model, 0, 0.0
        self._work, self._message = model.engine.workspace(), model.engine.first_message()
        self._marginals: Array = np.zeros((0, 0))

    def update(self, y: Mapping[str, Any] | None = None) -> Self:
        """Take a value or likelihoods for each variable that was observed. Returns the stream."""
        if y is not None and not isinstance(y, Mapping):
            raise InputError("an update takes a dict of the variables that were observed")
        try:
            given = evidence.read(self.model.structure, {k: [v] for k, v in (y or {}).items()}, 1)
        except InputError as error:
            raise InputError(str(error).replace("step 0", f"step {self.steps}")) from None
        message, marginals = self._message.copy(), np.empty(given.table.shape)
        engine = self.model.engine
        gain, _ = engine.sweep(self._work, given.table, self.steps, message, marginals=marginals)
        if gain == -math.inf:
            raise InputError(f"the evidence at step {self.steps} is impossible under the model")
        self._message, self._marginals, self.steps = message, marginals, self.steps + 1
        self.log_likelihood += gain + float(given.log_scale[0])
        return self

    @property
    def probability(self) -> dict[str, Array]:
        if not self.steps:
            raise InputError("there is nothing to read before the first update")
        own = self.model.structure
        return {name: self._marginals[0, own.span(v)].copy() for v, name in enumerate(own.names)}

    @property
    def recipe(self) -> Recipe:
        own = {"steps": self.steps, "total": self.log_likelihood}
        return Recipe(
            resume, {"model": self.model, **own, "state": (self._message, self._marginals)}
        )

    def copy(self) -> "Stream":
        """One that goes on separately from here."""
        return resume(**self.recipe.arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return resume, tuple(self.recipe.arguments.values())


def resume(model: Any, steps: int, total: float, state: tuple[Array, Array]) -> Stream:
    stream = Stream(model)
    stream.steps, stream.log_likelihood = checks.count("steps", steps, 0), float(total)
    stream._message[:], stream._marginals = state
    return stream
