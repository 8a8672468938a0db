"""One slice of a discrete network, as a tree of products of tables.

Each operation multiplies two tensors and sums out what nothing else needs::

    out[b, n, r] = sum over s of small[b, n, s] * large[b, s, r]

and then puts the result in the order that its one user wants. The root is the message to the next
slice. Going back down the tree gives the posterior weight of every entry of every input, and so
the marginals and the expected counts.

A slice is worked in plain numbers if nothing in it can underflow, and otherwise in logarithms.
Messages are weights that may be faint.
"""

import math
from typing import NamedTuple

from bourn.core.arrays import Array
from bourn.core.jit import entry, inline, kernel
from bourn.core.jit.lanes import WIDTH, larger, load, load_some, repeated, splat, store, total
from bourn.discrete.kernels.faint import SURE, add_log, log_of, weight_of
from bourn.discrete.kernels.sampling import pick

PLAIN, LOGS, BEST = range(3)  # the ways to work a slice
SMALL, LARGE, OUT, B, N, S, R, RUN, GATHER, SCATTER, SMALL_ID, LARGE_ID, OUT_ID = range(13)
FIRST, STOP, TAKES, GIVES, TABLES, TABLES_END = range(6)
_SAFE = 1e-250


class Program(NamedTuple):
    """Tensors lie in one block: the evidence, the message, the tables, and then the products.

    Each has a margin of `WIDTH` after it, into which lanes may spill.
    """

    operations: Array  # a row of SMALL to OUT_ID for each
    phases: Array  # a row of FIRST to TABLES_END for each distinct slice; the last one repeats
    maps: Array  # where each run of a reordered tensor comes from
    bounds: Array  # variable v has entries `bounds[v]` to `bounds[v + 1]` of the evidence
    least: Array  # for each phase, the product of its tables' least positive entries


class Work(NamedTuple):
    values: Array  # the block, in plain numbers
    logs: Array  # the same in logarithms
    slopes: Array  # of the likelihood in each entry; in logarithms, its posterior weight
    scratch: Array


@inline
def _reorder(out: Array, at: int, source: Array, start: int, maps: Array, run: int) -> None:
    """Runs may be copied with a little more, which the next one or a margin takes."""
    if run == 1:
        own, given = out[at:], source[start:]
        for k in range(len(maps)):
            own[k] = given[maps[k]]
        return
    for k in range(len(maps)):
        origin, j = start + maps[k], 0
        while j < run:
            store(out, at + j, load(source, origin + j))
            j += WIDTH
        at += run


@inline
def _multiply(
    out: Array,
    at: int,
    block: Array,
    small: int,
    strides: tuple[int, int],
    source: Array,
    large: int,
    shape: tuple[int, int, int, int],
    best: bool,
) -> None:
    """The operation, with those strides for n and s in `small`. Lanes spill into the next row."""
    batches, news, sums, rest = shape
    for b in range(batches):
        for n in range(news):
            row, r = small + b * news * sums + n * strides[0], 0
            while r < rest:
                lanes, s, column = splat(-math.inf if best else 0.0), 0, large + b * sums * rest + r
                while s < sums:
                    x, y = repeated(block, row + s * strides[1]), load(source, column + s * rest)
                    lanes, s = larger(lanes, x + y) if best else lanes + x * y, s + 1
                store(out, at + r, lanes)
                r += WIDTH
            at += rest


@kernel
def _multiply_logs(out: Array, at: int, logs: Array, op: Array) -> None:
    for row in range(op[B] * op[N]):
        small, large = op[SMALL] + row * op[S], op[LARGE] + row // op[N] * op[S] * op[R]
        for r in range(op[R]):
            top, mass = -math.inf, 0.0
            for s in range(op[S]):
                top, mass = add_log(top, mass, logs[small + s] + logs[large + s * op[R] + r])
            out[at + row * op[R] + r] = top + math.log(mass) if mass > 1 else top


@kernel
def _run(program: Program, work: Work, phase: int, way: int) -> None:
    block = work.values if way == PLAIN else work.logs
    for k in range(program.phases[phase, FIRST], program.phases[phase, STOP]):
        op = program.operations[k]
        out, at = (work.scratch, 0) if op[RUN] else (block, op[OUT])
        shape = op[B], op[N], op[S], op[R]
        if way == PLAIN:
            _multiply(out, at, block, op[SMALL], (op[S], 1), block, op[LARGE], shape, False)
        elif way == BEST:
            _multiply(out, at, block, op[SMALL], (op[S], 1), block, op[LARGE], shape, True)
        else:
            _multiply_logs(out, at, block, op)
        if op[RUN]:
            _reorder(block, op[OUT], out, at, program.maps[op[GATHER] : op[SCATTER]], op[RUN])


@kernel
def evaluate(
    program: Program, work: Work, phase: int, message: Array, evidence: Array, best: bool
) -> int:
    """Work a slice from its inputs, and return the way. If `best`, the message is logarithms."""
    start, takes = len(evidence) + (len(program.bounds) - 1) * WIDTH, program.phases[phase, TAKES]
    if not best:
        least, inputs = 1.0, work.values[start:]
        for i in range(takes):
            weight = message[i]
            inputs[i] = max(weight, 0.0)
            least = min(least, 1.0 if weight == 0 or weight == -math.inf else weight)
        for v in range(len(program.bounds) - 1):
            own = 1.0
            for i in range(program.bounds[v], program.bounds[v + 1]):
                work.values[i + v * WIDTH] = evidence[i]
                own = min(own, evidence[i] if evidence[i] > 0 else 1.0)
            least *= own
        _run(program, work, phase, phase - phase + PLAIN)
        sure, out = True, work.values[_root(program, phase)]
        if least * program.least[phase] <= _SAFE:
            for i in range(len(out)):
                sure &= out[i] >= SURE
        if sure:
            return PLAIN
    for i in range(takes):
        work.logs[start + i] = message[i] if best else log_of(message[i])
    for v in range(len(program.bounds) - 1):
        for i in range(program.bounds[v], program.bounds[v + 1]):
            work.logs[i + v * WIDTH] = 0.0 if evidence[i] == 1 else log_of(evidence[i])
    way = BEST if best else LOGS
    _run(program, work, phase, way)
    return way


@inline
def _root(program: Program, phase: int) -> slice:
    at = program.operations[program.phases[phase, STOP] - 1, OUT]
    return slice(at, at + program.phases[phase, GIVES])


@inline
def _sum(values: Array) -> float:
    lanes = splat(0.0)
    for at in range(0, len(values), WIDTH):
        lanes += load_some(values, at, len(values) - at, 0.0)
    return total(lanes)


@kernel
def _pass_on(program: Program, work: Work, phase: int, way: int, message: Array) -> float:
    """Scale the root into `message`, and return the logarithm of what it was divided by."""
    out = (work.values if way == PLAIN else work.logs)[_root(program, phase)]
    if way == PLAIN:
        mass = _sum(out)
        for i in range(len(out)):
            message[i] = out[i] / mass
        return log_of(mass)
    top, mass = -math.inf, 0.0
    for i in range(len(out)):
        top, mass = (max(top, out[i]), 1.0) if way == BEST else add_log(top, mass, out[i])
    top += math.log(mass)
    for i in range(len(out)):
        message[i] = out[i] - top if way == BEST else weight_of(out[i] - top)
    return top


@kernel
def _share_logs(work: Work, op: Array, source: Array, at: int) -> None:
    """Hand the posterior weights of a product, which lie at `at`, to the entries of its factors."""
    logs, slopes = work.logs, work.slopes
    for i in range(op[B] * op[N] * op[S]):
        slopes[op[SMALL] + i] = 0.0
    for i in range(op[B] * op[S] * op[R]):
        slopes[op[LARGE] + i] = 0.0
    for row in range(op[B] * op[N]):
        small, large = op[SMALL] + row * op[S], op[LARGE] + row // op[N] * op[S] * op[R]
        for r in range(op[R]):
            weight, top, mass = source[at + row * op[R] + r], -math.inf, 0.0
            if weight > SURE:
                for s in range(op[S]):
                    top, mass = add_log(top, mass, logs[small + s] + logs[large + s * op[R] + r])
                for s in range(op[S]):
                    term = logs[small + s] + logs[large + s * op[R] + r]
                    share = weight / mass * math.exp(term - top)
                    slopes[small + s] += share
                    slopes[large + s * op[R] + r] += share


@kernel
def _share(work: Work, op: Array, source: Array, at: int) -> None:
    """The slopes in the factors of a product. That in an entry of zero is never needed."""
    values, slopes, news, sums, rest = work.values, work.slopes, op[N], op[S], op[R]
    shape, small = (op[B], sums, news, rest), op[SMALL]
    _multiply(slopes, op[LARGE], values, small, (1, sums), source, at, shape, False)
    for b in range(op[B]):
        for _ in range(news):
            for s in range(sums):
                large, slope = op[LARGE] + (b * sums + s) * rest, 0.0
                if rest == 1:
                    slope = source[at] * values[large]
                elif values[small] != 0:
                    lanes, r = splat(0.0), 0
                    while r + WIDTH < rest:
                        lanes, r = lanes + load(source, at + r) * load(values, large + r), r + WIDTH
                    last = load_some(source, at + r, rest - r, 0.0)
                    slope = total(lanes + last * load_some(values, large + r, rest - r, 0.0))
                slopes[small], small = slope, small + 1
            at += rest


@kernel
def _descend(
    program: Program,
    work: Work,
    phase: int,
    way: int,
    belief: Array,
    marginals: Array,
    counts: Array,
) -> None:
    """From the root's posterior in `belief` to the inputs', of which it keeps the message's."""
    own, values, slopes = program.phases[phase], work.values, work.slopes
    out, seeds = values[_root(program, phase)], slopes[_root(program, phase)]
    for i in range(len(out)):
        seed = belief[i] / out[i] if out[i] > 0 else 0.0
        seeds[i] = seed if way == PLAIN else belief[i]
    for k in range(own[STOP] - 1, own[FIRST] - 1, -1):
        op = program.operations[k]
        source, at = (work.scratch, 0) if op[RUN] else (slopes, op[OUT])
        if op[RUN]:
            maps = program.maps[op[SCATTER] : 2 * op[SCATTER] - op[GATHER]]
            _reorder(source, at, slopes, op[OUT], maps, op[RUN])
        if way == PLAIN:
            _share(work, op, source, at)
        else:
            _share_logs(work, op, source, at)
    start, plain = len(marginals) + (len(program.bounds) - 1) * WIDTH, way == PLAIN
    for v in range(len(program.bounds) - 1):
        mass = 0.0
        for i in range(program.bounds[v], program.bounds[v + 1]):
            marginals[i] = slopes[i + v * WIDTH] * (values[i + v * WIDTH] if plain else 1.0)
            mass += marginals[i]
        for i in range(program.bounds[v], program.bounds[v + 1]):
            marginals[i] /= mass
    if len(counts):
        for i in range(own[TABLES], own[TABLES_END]):
            counts[i] += slopes[i] * values[i] if plain else slopes[i]
    inputs, their_slopes = values[start:], slopes[start:]
    for i in range(own[TAKES]):
        belief[i] = their_slopes[i] * inputs[i] if plain else their_slopes[i]


@entry
def sweep(
    program: Program,
    work: Work,
    evidence: Array,
    step: int,
    best: bool,
    message: Array,
    tape: Array,
    marginals: Array,
    belief: Array,
) -> tuple[float, int]:
    """Carry `message` through the rows of `evidence`, the first of which is at `step`.

    Unless they are empty, `tape` gets the message into each row, and `marginals` the filtered ones.
    Returns the log-likelihood, and the row that it stopped at: one before the end is impossible.
    """
    gain = 0.0
    for t in range(len(evidence)):
        phase = min(step + t, len(program.phases) - 1)
        if len(tape):
            for i in range(program.phases[phase, TAKES]):
                tape[t, i] = message[i]
        way = evaluate(program, work, phase, message, evidence[t], best)
        gain += _pass_on(program, work, phase, way, message)
        if not gain > -math.inf:
            return -math.inf, t
        if len(marginals):
            for i in range(program.phases[phase, GIVES]):
                belief[i] = max(message[i], 0.0)
            _descend(program, work, phase, way, belief, marginals[t], belief[:0])
    return gain, len(evidence)


@entry
def sweep_back(
    program: Program,
    work: Work,
    evidence: Array,
    step: int,
    tape: Array,
    belief: Array,
    marginals: Array,
    counts: Array,
) -> None:
    """Carry `belief`, the smoothed law of the last message, back through those rows."""
    for t in range(len(evidence) - 1, -1, -1):
        phase = min(step + t, len(program.phases) - 1)
        way = evaluate(program, work, phase, tape[t], evidence[t], t < 0)
        _descend(program, work, phase, way, belief, marginals[t], counts)


@entry
def trace_back(
    program: Program,
    work: Work,
    evidence: Array,
    step: int,
    best: bool,
    tape: Array,
    uniforms: Array,
    entries: Array,
    chosen: Array,
    paths: Array,
) -> None:
    """Choose each variable in each row, into `paths` (rows, draws, variables): the best or a draw.

    `entries` holds each draw's entry of the last message, and is left at that of the first.
    """
    odds, variables = work.scratch, paths.shape[2]
    for t in range(len(evidence) - 1, -1, -1):
        phase = min(step + t, len(program.phases) - 1)
        way = evaluate(program, work, phase, tape[t], evidence[t], best)
        block, own = work.values if way == PLAIN else work.logs, program.phases[phase]
        for draw in range(len(entries)):
            chosen[program.operations[own[STOP] - 1, OUT_ID]], used = entries[draw], 0
            for k in range(own[STOP] - 1, own[FIRST] - 1, -1):
                op = program.operations[k]
                at = chosen[op[OUT_ID]]
                if op[RUN]:
                    at = program.maps[op[GATHER] + at // op[RUN]] + at % op[RUN]
                row, s = at // op[R], 0
                small, large = row * op[S], row // op[N] * op[S] * op[R] + at % op[R]
                if op[S] > 1:
                    for i in range(op[S]):
                        x, y = block[op[SMALL] + small + i], block[op[LARGE] + large + i * op[R]]
                        odds[i] = x * y if way == PLAIN else x + y
                        s = i if odds[i] > odds[s] else s
                    if way == LOGS:
                        top = odds[s]
                        for i in range(op[S]):
                            odds[i] = math.exp(odds[i] - top)
                    if not best:
                        s, used = pick(odds, op[S], uniforms[t, draw, used]), used + 1
                chosen[op[SMALL_ID]], chosen[op[LARGE_ID]] = small + s, large + s * op[R]
            for v in range(variables):
                paths[t, draw, v] = chosen[v]
            entries[draw] = chosen[variables]
