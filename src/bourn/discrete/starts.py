"""Where EM starts: a blank model of the right form, and guesses at which row is in which state."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bourn.core import checks, labels
from bourn.core.arrays import Array
from bourn.core.batch import Batch
from bourn.core.errors import InputError
from bourn.core.series import observations
from bourn.discrete import clusters
from bourn.discrete.emissions.autoregressive import Autoregressive
from bourn.discrete.emissions.base import Emission
from bourn.discrete.emissions.categorical import Categorical
from bourn.discrete.emissions.composite import Mixture, Product
from bourn.discrete.emissions.exponential import Gamma, Poisson, VonMises
from bourn.discrete.emissions.normal import Normal

_FAMILIES = "normal", "full", "tied", "categorical", "poisson", "gamma", "von_mises"
_MOST_STATES, _MOST_SYMBOLS = 1 << 12, 1 << 20
_LARGEST = 1e145
_WINDOWS = 1, 5, 1, 15, 3  # the guesses cluster averages over this many steps, in turn


def blank_chain(states: int, moves: Any, order: int) -> tuple[Array, Array]:
    states, order = checks.count("states", states), checks.count("order", order)
    if order > 24 or states ** (order + 1) > _MOST_STATES**2:
        raise InputError(f"the transition would have over {_MOST_STATES**2:,} entries to learn")
    first = np.ones(states)
    if not isinstance(moves, str):
        allowed = checks.shaped("moves", moves, (states, states)) != 0
        for state in np.flatnonzero(~allowed.any(1))[:1]:
            raise InputError(f"moves allows none from state {state}; let it at least stay")
    elif moves == "left-to-right":
        allowed, first = np.eye(states) + np.eye(states, k=1) > 0, np.eye(states)[0]
    elif moves == "all":
        allowed = np.ones((states, states), bool)
    else:
        raise InputError(f'moves is {moves!r}; give "all", "left-to-right" or a matrix of booleans')
    transition, initial = allowed / allowed.sum(1, keepdims=True), first / first.sum()
    for _ in range(order - 1):
        initial = initial[..., None] * transition
    return initial, np.broadcast_to(transition, (states,) * (order + 1))


def blank_emission(y: Any, states: int, kind: Any, components: int, lags: int) -> Emission:
    components = checks.count("components", components)
    if isinstance(kind, Emission):
        return kind
    given = y.values if isinstance(y, Batch) else labels.split(y)[0]
    try:
        shape = np.shape(given)
    except ValueError:
        raise InputError("y holds series of different lengths; pass bourn.Batch(y)") from None
    if kind == "categorical" and (isinstance(y, str) or len(shape) == 1):
        names = sorted({symbol for symbol in given if isinstance(symbol, str)})
        if names and components == 1:
            return Categorical(np.full((states, len(names)), 1 / len(names)), names)
    values = observations(y, shape[-1] if len(shape) > 1 else 1)[0]
    for column in np.flatnonzero(np.isnan(values).all(0))[:1]:
        raise InputError(f"column {column} of y has no observed values to fit to")
    if np.nanmax(abs(values)) > _LARGEST:
        raise InputError(f"y reaches beyond {_LARGEST:g}, where its squares overflow; rescale it")
    if kind == "categorical" and values.shape[1] > 1:
        kind = [kind] * values.shape[1]
    count = states * components
    if not isinstance(kind, list | tuple):
        emission = _blank(kind, values, count, lags)
    elif len(kind) == values.shape[1]:
        emission = Product([_blank(k, values[:, [i]], count, lags) for i, k in enumerate(kind)])
    else:
        raise InputError(f"emission lists {len(kind)} families for {values.shape[1]} columns of y")
    weights = np.full((states, components), 1 / components)
    return emission if components == 1 else Mixture(weights, emission)


def _blank(kind: Any, values: Array, states: int, lags: int) -> Emission:
    """Much the same law in every state, in the units of the data."""
    size = values.shape[1]
    ones = np.ones((states,) if size == 1 else (states, size))
    mean, variance = np.nanmean(values, 0), np.nanvar(values, 0)
    if kind in ("normal", "full", "tied", "autoregressive", "gamma"):
        for column in np.flatnonzero(np.nanmin(values, 0) == np.nanmax(values, 0))[:1]:
            raise InputError(
                f"a column of y is {mean[column]:g} throughout; it has no spread to fit"
            )
    full = np.broadcast_to(np.diag(variance), (states, size, size))
    match kind:
        case "normal" | "full":
            return Normal(mean * ones, full if kind == "full" and size > 1 else variance * ones)
        case "tied":
            return Normal(mean * ones, full[0] if size > 1 else variance[0], tied=True)
        case "autoregressive":
            shape = (states, checks.count("lags", lags), *[size] * 2 * (size > 1))
            return Autoregressive(
                np.zeros(shape), mean * ones, full if size > 1 else variance * ones
            )
        case "categorical":
            symbols = max(int(np.nanmax(values)), 0) + 1
            if symbols > _MOST_SYMBOLS:
                raise InputError(f"y holds {symbols - 1}; number the symbols from 0, with no gaps")
            return Categorical(np.full((states, symbols), 1 / symbols))
        case "poisson":
            return Poisson(abs(mean) * ones)
        case "gamma":
            zeros = ones * (values == 0).mean(0) if (values == 0).any() else None
            return Gamma(ones, np.nanmean(abs(values), 0) * ones, zeros)
        case "von_mises":
            return VonMises(0 * ones, 0 * ones)
    raise InputError(f"emission is {kind!r}; give one of {', '.join(_FAMILIES)} or autoregressive")


def is_ordered(model: Any) -> bool:
    """Does the chain never go back to a lower state?"""
    chain = model.chain
    return bool((chain.targets % model.states >= chain.sources % model.states).all())


def guesses(teacher: Any, model: Any, count: int, rng: np.random.Generator) -> Iterator[Any]:
    """Models like this one, whose free parts suit some division of the rows into states."""
    if not count:
        return
    rows, states, chain = teacher.data.rows, model.states, model.chain
    features = clusters.standardised(model.sensor.features(teacher.seen))
    for k in range(count):
        if is_ordered(model):
            shares = rng.dirichlet(np.full(states, 4.0)) if k else np.full(states, 1 / states)
            along = (rows.steps() + 0.5) / np.repeat(rows.lengths, rows.lengths)
            guess = np.searchsorted(np.cumsum(shares)[:-1], along)
        else:
            own = features if k % 3 < 2 else clusters.with_spread(features)
            guess = clusters.assign(clusters.averaged(own, _WINDOWS[k % 5]), states, rng, k < 2)
        if teacher.labels is not None:
            guess = clusters.matched(guess, teacher.labels, states)
        pairs = np.bincount(guess[:-1] * states + guess[1:], minlength=states**2)
        seen = pairs[chain.sources % states * states + chain.targets % states]
        moves = np.broadcast_to(seen + 1 + rows.total / (10 * states**2), chain.values.shape)
        moves = moves * (chain.values > 0)
        lesson = teacher.lesson().within("emission")
        emission = model.emission
        if lesson.touches():
            emission = emission.started(teacher.seen, clusters.weights(guess, states), lesson, rng)
        yield teacher.with_chain(model, np.ones(states), moves, emission)
