"""Draw an image, afresh or into the gaps of another."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.fields import normals, pixels
from bourn.fields.base import Field, RestoringField


def simulate(
    model: Field,
    shape: int | tuple[int, ...] | None = None,
    *,
    given: ArrayLike | None = None,
    rng: Any = None,
) -> Array:
    """A new image of that `shape`; or the `given` one, with a texture that joins up in its gaps."""
    if not isinstance(model, Field):
        raise InputError(f"model must be a field, not a {type(model).__name__}")
    if given is None and shape is not None:
        return model.simulate(shape, rng=rng)
    if given is None or shape is not None:
        raise InputError("give a shape, or an image whose gaps to fill, but not both")
    if not isinstance(model, RestoringField):
        raise InputError(f"a {type(model).__name__} cannot fill gaps; use a symmetric field")
    image, generator = pixels.read(given, model.dims), checks.generator(rng)
    draw = np.atleast_2d(model.sample_posterior(given, 1, rng=generator)[0])
    normals.add(draw, np.sqrt(model.noise_variance), generator)
    np.copyto(draw, image.values, where=~image.missing)
    return image.shaped(draw)
