"""Posteriors and most probable paths of a batch on a GPU, from data on the host or on the card."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bourn.core.cards import Card, Split, Starts, is_resident, scratch
from bourn.core.errors import InputError
from bourn.core.series import Rows
from bourn.discrete import laws, passes
from bourn.discrete.chain import NO_COUNTS
from bourn.discrete.emissions.categorical import Categorical
from bourn.discrete.emissions.given import LogLikelihoods
from bourn.discrete.emissions.normal import Normal
from bourn.discrete.kernels import backward, threads
from bourn.discrete.results import BestPath, Posterior

if TYPE_CHECKING:
    from bourn.discrete.hmm import HMM


def _logs_on_card(card: Card, model: "HMM", y: Any) -> tuple[Any, Rows]:
    emission, xp = model.sensor, card.xp
    flat, rows = card.stack(y, emission.size)
    missing = xp.isnan(flat)
    if isinstance(emission, LogLikelihoods):
        card.refuse(flat == np.inf, rows, "y is plus infinity at {}")
        card.refuse(missing != missing[:, :1], rows, "y is partly NaN at {}")
        return xp.where(missing, 0.0, flat), rows
    card.refuse(xp.isinf(flat), rows, "y is infinite at {}; mark a missing value with NaN")
    if isinstance(emission, Categorical):
        table = emission.evidence.logs  # whose last row is for NaN
        unknown = ~missing & ((flat < 0) | (flat >= len(table) - 1) | (flat != xp.floor(flat)))
        card.refuse(unknown, rows, "y is not one of the symbols at {}")
        return card.put(table)[
            xp.where(missing, len(table) - 1, flat).astype(np.int64).reshape(-1)
        ], rows
    if isinstance(emission, Normal) and not emission.full:
        logs = xp.empty((rows.total, emission.states))
        card.launch(
            threads.normal_logs, rows.total, None, flat, *map(card.put, emission.tables), logs
        )
        return logs, rows
    raise InputError(
        "for this emission, give y on the host; or give its log-likelihoods to a model with none"
    )


def run(card: Card, model: "HMM", verb: str, y: Any) -> Any:
    chain, resident = model.chain, is_resident(y)
    if model.order > 1 or (resident and model.horizon):
        raise InputError(
            "a chain of higher order, or a varying one with data on the GPU, needs the CPU"
        )
    if resident:
        logs, rows = _logs_on_card(card, model, y)
    else:
        given = model.read(y)
        logs, rows = passes.allocate(given.rows.total, chain.states), given.rows
        model.sensor.fill_logs(given.seen(0, rows.total), logs)
    xp, count, width = card.xp if resident else np, rows.total, chain.width
    total, impossible = np.zeros(len(rows)), np.full(len(rows), -1)
    ends = Split(total, "series", "written"), Split(impossible, "series", "updated")
    work = scratch((len(rows), len(backward.workspace(width, chain.is_dense)), width), "series")
    steps, spans = np.arange(rows.lengths.max()), np.outer(rows.lengths, [0, 1])
    common = Starts(), steps, Split(spans, "series"), Split(logs, "row"), work, *ends, chain.columns
    if verb == "most_likely":
        found, kind = xp.empty(count, np.int64), np.uint8 if chain.states <= 256 else np.int32
        own = laws.log(chain.initial), chain.log_dense, scratch((count, width), dtype=kind)
        card.spread(
            threads.decode, None, rows.starts, *common, *own, Split(found, "row", "written")
        )
    else:
        found = xp.empty((count * (verb != "log_likelihood"), chain.states))
        tables = chain.initial, chain.dense, chain.reverse, NO_COUNTS, passes.NO_SCALES
        spare = scratch((count,)), scratch((count, chain.states))
        wanted = Split(found, "row", "written"), int(verb == "smooth")
        card.spread(threads.weigh, None, rows.starts, *common, *tables, *spare, *wanted)

    def shown(values: Any) -> Any:
        return card.export(card.put(values), y) if resident else values

    if verb == "log_likelihood":
        return rows.per_series(shown(total))
    passes.Outcome(total, impossible, found).possible(rows)
    result = BestPath if verb == "most_likely" else Posterior
    return result(shown(rows.per_row(found)), rows.per_series(shown(total)), rows=rows)
