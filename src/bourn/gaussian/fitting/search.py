"""Run a fit from start to finish."""

import functools
import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np

from bourn.core import ascent, checks
from bourn.core.arrays import Array
from bourn.core.ascent import Place, Summit
from bourn.core.errors import InputError, warn
from bourn.core.fits import Fit
from bourn.core.recipe import rebuilt
from bourn.gaussian import passes, robust
from bourn.gaussian.fitting import starts
from bourn.gaussian.fitting.coordinates import Coordinates
from bourn.gaussian.fitting.em import EM
from bourn.gaussian.fitting.free import MOST_PARAMETERS, Argument, Free, choose
from bourn.gaussian.fitting.likelihood import Likelihood
from bourn.gaussian.fitting.objective import Analytic, Maker, Numeric
from bourn.gaussian.problem import Problem

Method: TypeAlias = Literal["ml", "em"]
Model = TypeVar("Model")

_REWEIGHED = 1e-3  # under Student-t noise, a fit that gains less from new weights is the last


def fit(model: Model, problem: Problem, free: Free, method: Method, most: int) -> Fit[Model]:
    if method not in ("ml", "em"):
        raise InputError(f'method is {method!r}; it must be "ml" or "em"')
    space = Coordinates(choose(model, free, own_sensor=problem.observation_cov is None))
    return _fit(model, problem, space, functools.partial(rebuilt, model), method, most, model)


def fit_model(
    build: Callable[..., Model],
    y: Any,
    start: Mapping[str, Any] | Sequence[float],
    *,
    max_iterations: int = 1000,
    **data: Any,
) -> Fit[Model]:
    """Fit a model that is written in parameters of your own, by maximum likelihood.

    ``build(*start)``, or ``build(**start)`` for a dict, returns a `LinearGaussian`,
    `ContinuousLinear` or `CM`. Where it raises `InputError`, the search turns back. `data` is what
    else the model's verbs take, such as `times`.
    """
    named = isinstance(start, Mapping)
    given = start if isinstance(start, Mapping) else _name(build, start)
    values = {name: checks.finite(f"start[{name!r}]", value) for name, value in given.items()}
    if not 0 < sum(value.size for value in values.values()) <= MOST_PARAMETERS:
        raise InputError(f"start must hold from 1 to {MOST_PARAMETERS:,} numbers")
    space = Coordinates([Argument(k, v, np.ones(v.shape, bool), False) for k, v in values.items()])

    def make(params: dict[str, Any]) -> Model:
        return build(**params) if named else build(*params.values())

    for name in data.keys() - {"times", "controls", "observation_cov"}:
        raise InputError(
            f"{name} is not one of times, controls, observation_cov and max_iterations"
        )
    try:
        signature = inspect.signature(build)
        signature.bind(**values) if named else signature.bind(*values.values())
    except TypeError as error:
        raise InputError(f"build must take each entry of start as an argument: {error}") from None
    model: Any = make(space.unpack(space.entries(space.start)))
    if not hasattr(model, "matrices"):
        raise InputError(f"build must return a linear Gaussian or CM model, not {model!r}")
    for name in data.keys() - inspect.signature(model._pose).parameters.keys():
        raise InputError(f"a {type(model).__name__} takes no {name}")
    return _fit(model, model._pose(y, **data), space, make, "ml", max_iterations, None)


def _name(build: Callable[..., Any], start: Sequence[float]) -> dict[str, Any]:
    if not np.iterable(start):
        raise InputError("start must be a list of the parameters' first values, or a dict")
    own = inspect.signature(build).parameters.values()
    names = [p.name for p in own if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return {names[i] if i < len(names) else f"p{i}": value for i, value in enumerate(start)}


def fit_by_differences(
    model: Model, problem: Problem, score: Callable[[Model], float], free: Free, most: int
) -> Fit[Model]:
    """Maximise `score`, which is the log-likelihood of the data in `problem`."""
    arguments = choose(model, free, own_sensor=problem.observation_cov is None)
    return fit_arguments(arguments, functools.partial(rebuilt, model), problem, score, most)


@np.errstate(all="ignore")
def fit_arguments(
    arguments: list[Argument],
    make: Maker,
    problem: Problem,
    score: Callable[[Any], float],
    most: int,
) -> Fit[Any]:
    """The same, for the model that `make` builds from values of the arguments."""
    if not arguments:
        raise InputError("nothing is free to fit")
    most, space = _check(problem, most), Coordinates(arguments)
    objective, start = (
        Numeric(score, space, make),
        space.unpack(space.entries(space.values(space.start))),
    )
    here = _begin(objective, space.start, lambda: score(make(start)))
    return _report(problem, space, make, ascent.ascend(objective, here, [here.value], most))


def _check(problem: Problem, most: int) -> int:
    if np.isnan(problem.y).all():
        raise InputError("y has no observed values to fit to")
    return checks.count("max_iterations", most)


def _begin(objective: ascent.Objective, point: Array, explain: Callable[[], object]) -> Place:
    here = ascent.visit(objective, point)
    if here.value == -math.inf:
        explain()
        raise InputError("the likelihood has no slope at the model's own values; start elsewhere")
    return here


@np.errstate(all="ignore")  # a point at which the numbers overflow is turned back from
def _fit(
    model: Any,
    problem: Problem,
    space: Coordinates,
    make: Maker,
    method: Method,
    most: int,
    known: Any,
) -> Fit[Any]:
    most = _check(problem, most)

    def climb(problem: Problem, point: Array) -> Summit:
        stationary = getattr(known, "initial", None) == "stationary"
        objective = Analytic(Likelihood(problem, stationary=stationary), space, make, known)
        here = _begin(objective, point, lambda: passes.run_filter(problem))
        if method == "ml":
            history = [here.value]
            return starts.climb(objective, here, history, most)
        point, history = EM(objective, problem, model).run(point, most)
        last = len(history) - 1
        return ascent.ascend(objective, ascent.visit(objective, point), history, last, 1e-4)

    if model.tails == robust.GAUSSIAN:
        return _report(problem, space, make, climb(problem, space.start))
    if method == "em":
        raise InputError('EM is for Gaussian noise; use method="ml"')

    def weigh(point: Array) -> Problem:
        matrices = make(space.unpack(space.entries(space.values(point)))).matrices
        weighed, out = robust.weigh(problem.replace(model=matrices), model.tails)
        bounds.append(float((out.log_likelihood + weighed.penalty).sum()))
        return weighed.problem

    bounds: list[float] = []
    weigh(space.start)
    summit = climb(problem, space.start)  # so that a poor start does not make everything wild
    while len(bounds) < most and not summit.failure:
        summit = climb(weigh(summit.point), summit.point)
        if summit.history[-1] - summit.history[0] < _REWEIGHED or max(bounds[-5:]) < max(
            bounds[1:]
        ):
            break
    else:
        summit = summit._replace(failure=summit.failure or "the weights were still changing")
    weigh(summit.point)
    return _report(problem, space, make, summit._replace(history=bounds), errors=False)


def _report(
    problem: Problem, space: Coordinates, make: Maker, summit: Summit, *, errors: bool = True
) -> Fit[Any]:
    point, history, curvature, failure = summit
    values, cov = space.values(point), curvature.cov(space.jacobian(point))
    # A variance that has come to rest at zero is not normally distributed about it.
    factored, unknown = space.factored, np.full(len(point), not errors or bool(failure))
    unknown |= curvature.scale == 0
    at_zero = np.bincount(space.rows, (point / curvature.scale)[factored] ** 2) < 1e-4
    unknown[factored] |= at_zero[space.rows] | at_zero[space.columns]
    cov[unknown] = cov[:, unknown] = np.nan
    flats = int(np.isinf(problem.model.initial_cov).sum()) * len(problem.rows)
    message = f"converged in {len(history) - 1} iterations"
    if failure:
        message = f"not converged: {failure}"
        if flats and {"transition", "observation"} & space.spans.keys():
            message += "; under a diffuse start there may be no maximum, so give an initial law"
        elif abs(curvature.bends).min() < 1e-4:
            message += "; the free entries are nearly redundant, so hold some of them fixed"
    loose = [name for name, v in zip(space.names, cov.diagonal(), strict=True) if v == math.inf]
    if loose:
        message += f", but the likelihood there does not depend on {', '.join(loose[:8])}, or "
        message += "depends only on a combination of them; fix some, or try another start"
    if failure or loose:
        warn(f"the fit has {message}")
    params = space.unpack(space.entries(values))
    return Fit(
        model=make(params),
        log_likelihood=history[-1],
        converged=not failure,
        message=message,
        history=np.array(history),
        params=params,
        stderr=space.unpack(space.spread(np.sqrt(cov.diagonal()))),
        names=tuple(space.names),
        values=values,
        cov=cov,
        dof=len(values) + flats,
        observed_steps=int((~np.isnan(problem.y)).any(axis=1).sum()),
    )
