"""CM models from complete trajectories, in closed form."""

from typing import Any

import numpy as np

from bourn.cm.chain import Anchor, Chain
from bourn.cm.induction import in_steps, pin
from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.batch import Batch
from bourn.core.errors import InputError
from bourn.core.gaussian import Gaussian
from bourn.core.series import Rows, observations
from bourn.gaussian.base import LinearModel
from bourn.gaussian.kernels.inverse import inverses


def read_paths(paths: Any) -> tuple[Array, Rows]:
    if not isinstance(paths, Batch):
        paths = Batch(paths)
    values = paths.values
    flat, rows = observations(paths, values.shape[1] if values.ndim > 1 else 1)
    if (row := checks.first_row(len(flat), lambda part: np.isnan(flat[part]))) is not None:
        raise InputError(f"paths has a gap at {rows.where(row)}; for noisy or partial data use fit")
    if len(rows) < 2 or rows.lengths.min() < 2:
        raise InputError("paths must hold two or more trajectories, each of two or more states")
    return flat, rows


def sample_law(points: Array) -> Gaussian:
    deviations = points - points[0] - (points - points[0]).mean(axis=0)
    return Gaussian(points.mean(axis=0), deviations.T @ deviations / (len(points) - 1))


def regress(flat: Array, rows: Rows, anchor: Anchor) -> Chain:
    """Least squares of each state on the one before and the anchor."""
    count, n = len(rows), flat.shape[1]
    if np.ptp(rows.lengths):
        raise InputError("paths differ in length; resample them, or give model=")
    if count <= 3 * n:
        raise InputError(f"{count} paths are too few for {n} states; give {3 * n + 1}, or model=")
    x = flat.reshape(count, -1, n).swapaxes(0, 1)
    spread = x - x[:, :1]  # so that a state that never varies has deviations of exactly zero
    spread -= spread.mean(axis=1, keepdims=True)
    stop = len(x) - (anchor == "last")
    before, after = spread[: stop - 1], spread[1:stop]
    inputs = np.concatenate(np.broadcast_arrays(before, spread[0 if anchor == "first" else -1]), 2)
    sizes = np.linalg.norm(inputs, axis=1, keepdims=True)
    sizes[sizes == 0] = 1.0
    solver = np.linalg.pinv(inputs / sizes, rtol=2.0**-40) / sizes.mT
    slopes = solver @ after
    left, ranks = after - inputs @ slopes, np.einsum("kij,kji->k", solver, inputs).round()
    A, B = slopes.mT[..., :n], slopes.mT[..., n:]
    b, G = np.zeros((len(A), n)), left.mT @ left / (count - 1 - ranks)[:, None, None]
    if anchor == "first":
        return Chain.first(A, B, b, G, sample_law(x[0])).centred(x.mean(axis=1))
    return Chain.last(A, B, b, G, sample_law(np.hstack([x[0], x[-1]]))).centred(x.mean(axis=1))


def noise_factor(model: LinearModel, flat: Array, rows: Rows, times: Any, selector: Array) -> float:
    """The most likely multiple of the model's noise, given each path's ends."""
    squares, dof = 0.0, 0
    pinned: dict[Any, Any] = {}
    for i, (first, stop) in enumerate(zip(rows.starts[:-1], rows.starts[1:], strict=True)):
        x, steps = flat[first:stop], int(stop - first - 1)
        own = None if times is None else times[first:stop]
        key = steps if own is None else np.diff(own).tobytes()
        if key not in pinned:
            markov = in_steps(model, steps if own is None else None, own)[0]
            chain = pin(markov, 0, steps, selector, np.full(len(selector), steps))
            pinned = {key: (chain, *inverses(chain.G))} | (pinned if own is None else {})
        chain, W, ranks = pinned[key]
        inputs = np.column_stack([x[:-1], np.tile(selector @ x[-1], (steps, 1))])[..., None]
        noise = (x[1:] - chain.b)[..., None] - chain.AB @ inputs
        terms = abs(chain.AB) @ abs(inputs) + abs(chain.G) @ abs(W) @ abs(noise)
        impossible = abs(noise - chain.G @ W @ noise) > 1e-6 * (terms + abs(x).max(axis=0)[:, None])
        if impossible.any():
            step = np.argwhere(impossible)[0, 0] + 1
            raise InputError(f"the model has no noise that leads to step {step} of path {i}")
        squares, dof = squares + float((noise * (W @ noise)).sum()), dof + int(ranks.sum())
    if not squares > 0:
        raise InputError("the paths show no noise between their ends, so there is none to learn")
    return squares / dof
