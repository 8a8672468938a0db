"""Filter and smooth a batch on a GPU, from data on the host or on the card."""

from typing import Any

import numpy as np

from bourn.core.cards import Card, Split, Starts, is_resident, scratch
from bourn.core.errors import InputError
from bourn.core.results import Estimate
from bourn.core.series import Rows
from bourn.gaussian import passes, verbs
from bourn.gaussian.kernels.kalman import filter_thread, smooth_thread
from bourn.gaussian.kernels.plan import (
    CONTRADICTION,
    INFINITE,
    Data,
    Output,
    Tape,
    kalman_layout,
    record_layout,
)
from bourn.gaussian.matrices import Matrices
from bourn.gaussian.problem import Problem
from bourn.gaussian.robust import GAUSSIAN


def run(card: Card, model: Any, verb: str, y: Any, at: Any = None, **given: Any) -> Any:
    """`given` is what else the model's verb takes."""
    if model.tails != GAUSSIAN:
        raise InputError("Student-t noise is fitted on the CPU; leave out device=")
    if is_resident(y):
        if at is not None:
            raise InputError("with data on the GPU, put a row of NaN at each time that is wanted")
        return _resident(card, model.matrices, verb, y, **given)
    problem: Problem = model._pose(y, **given)
    wider, places, asked = verbs.including(problem, at)
    out = passes.allocate(wider, moments=verb != "log_likelihood")
    _launch(card, wider.model, wider.rows, wider.data, out, verb)
    if verb == "log_likelihood":
        return problem.rows.per_series(out.log_likelihood)
    return verbs.estimate(problem, out, None, asked, places)


def _launch(card: Card, model: Matrices, rows: Rows, data: Data, out: Output, verb: str) -> None:
    _, m, c = data.y.shape
    n, smoothing = model.n // c, verb == "smooth"
    inputs = Data._make(Split(array, "row") for array in data)._replace(starts=Starts())  # type: ignore[arg-type]
    kinds: Any = ["series"] * 2 + ["row"] * 4
    outputs = Output._make(
        Split(array, by, "written") for array, by in zip(out, kinds, strict=True)
    )
    records, lost = scratch((rows.total, record_layout(n, c).size)), scratch((rows.total, n, n))
    rest = [Tape._make([records, lost, np.empty(0, np.int64)]), passes.NO_END] * smoothing
    thread, layout = (
        smooth_thread if smoothing else filter_thread,
        kalman_layout(n, m, c, smoothing),
    )
    card.spread(thread, layout, rows.starts, *model.for_kernels(c), inputs, outputs, *rest)
    if verb == "log_likelihood":
        for series in np.flatnonzero(out.fault[:, 0] == CONTRADICTION).tolist():
            out.log_likelihood[series], out.fault[series] = -np.inf, 0
    passes.raise_faults(Problem(model, rows, np.empty(0)), out)


def _per_row(card: Card, rows: Rows, name: str, values: Any, shapes: list[tuple[int, ...]]) -> Any:
    """Flat, from an entry of one of `shapes` for each row, or for each step of all the series."""
    given, lead = (
        card.put(values).astype(np.float64, copy=False),
        (len(rows), rows.total // len(rows)),
    )
    for head in lead, lead[1:]:
        if given.shape[: len(head)] == head and (tail := given.shape[len(head) :]) in shapes:
            return card.put(card.xp.broadcast_to(given, (*lead, *tail))).reshape(rows.total, *tail)
    forms = " or ".join(str((*lead, *shape)) for shape in shapes)
    raise InputError(f"{name} has shape {given.shape}; with data on the GPU it must be {forms}")


def _read(
    card: Card, model: Matrices, y: Any, times: Any, controls: Any, cov: Any
) -> tuple[Data, Rows]:
    """What `pose` checks, checked on the card."""
    (flat, rows), xp, inputs, m = card.stack(y, model.m), card.xp, model.control.shape[-1], model.m
    card.refuse(xp.isinf(flat), rows, passes.FAULTS[INFINITE])
    if model.horizon not in (None, rows.total // len(rows)):
        raise InputError(f"the model's matrices are for {model.horizon} steps")
    if (times is None) == model.continuous or (controls is None) == bool(inputs):
        raise InputError("give times= and controls= if the model takes them, and otherwise not")
    c = model.channels
    if cov is not None:
        cov = _per_row(card, rows, "observation_cov", cov, [(), (m,), (m, m)])
        c = c if len(cov.shape) == 1 else 1
    missing = xp.isnan(flat).reshape(-1, c)
    c = 1 if bool((missing != missing[:, :1]).any()) else c
    data = Problem(model, rows, np.empty((0, m)), most_channels=1).data
    data = data._replace(y=flat.reshape(-1, m // c, c))
    if cov is not None:
        shape = rows.total, m if len(cov.shape) == 3 else 1, m // c
        data = data._replace(
            observation_cov=card.put(xp.broadcast_to(cov.reshape(*shape[:2], -1), shape))
        )
    if times is not None:
        data = data._replace(times=_per_row(card, rows, "times", times, [()]))
        each = data.times.reshape(len(rows), -1)
        card.refuse(~xp.isfinite(each), rows, "times is missing or infinite at {}")
        back = each < xp.concatenate([each[:, :1], each[:, :-1]], axis=1)
        card.refuse(back, rows, "times go back at {}; sort the rows by time")
    if controls is not None:
        data = data._replace(controls=_per_row(card, rows, "controls", controls, [(inputs,)]))
        card.refuse(~xp.isfinite(data.controls), rows, "controls are not finite at {}")
    return data, rows


def _resident(
    card: Card,
    model: Matrices,
    verb: str,
    y: Any,
    times: Any = None,
    controls: Any = None,
    observation_cov: Any = None,
) -> Any:
    data, rows = _read(card, model, y, times, controls, observation_cov)
    n, (_, m, c), count = model.n, data.y.shape, rows.total * (verb != "log_likelihood")
    shapes = (len(rows),), (count, n // c, c), (count, n, n)
    total, mean, cov = (card.xp.zeros(shape) for shape in shapes)
    faults, unwanted = (
        np.zeros((len(rows), 2), np.int64),
        (np.empty((0, 2)), np.empty((0, m, c + 1))),
    )
    _launch(card, model, rows, data, Output(total, faults, mean, cov, *unwanted), verb)
    if not count:
        return card.export(total, y)
    fields = mean.reshape(len(rows), -1, n), cov.reshape(len(rows), -1, n, n), total
    return Estimate(*(card.export(field, y) for field in fields), rows=rows)
