"""A two-filter smoother for switching models.

Going back, each mode has one message from the later data. At each row every filtered mode meets
every message, and the answer is the mixture of all those pairs. Each mode then passes on the
message that it found most probable, scaled to stand for them all. No filtered law is ever divided
out, so every covariance is a sum of covariances.
"""

import math

from bourn.core.arrays import Array
from bourn.core.jit import Workspace, bind, fill, inline
from bourn.gaussian.kernels.forward import load_model, load_noise, load_observation
from bourn.gaussian.kernels.plan import Data
from bourn.switching.kernels.messages import conclude, confront, send_back
from bourn.switching.kernels.mixing import merge, report_mode, report_row
from bourn.switching.kernels.plan import Chain, Flows, Output, Systems, kind_of


@inline
def _meet(
    work: Workspace, chain: Chain, kind: int, states: Array, messages: Array, pairs: Array
) -> float:
    """Weigh each pair. Returns the greatest log weight."""
    K, i, most = len(work.weights), 0, -math.inf
    for k in range(K):  # starting from the likeliest, more of the others can be passed over
        i = k if bind(work.state, states[k]).log_p[0] > bind(work.state, states[i]).log_p[0] else i
    for _ in range(K):
        state = bind(work.state, states[i])
        for j in range(K):
            message, pair = bind(work.message, messages[j]), bind(work.pair, pairs[i, j])
            weight = state.log_p[0] + chain.log_transitions[kind, i, j] + message.log_scale[0]
            if weight > most + chain.negligible:  # the fit can only lower it
                pair.log_fit[0] = confront(pair, state, message)
                weight += pair.log_fit[0]
                most = max(most, weight)
            pair.log_weight[0] = weight
        i = (i + 1) % K
    return most


@inline
def _gather(
    work: Workspace, state: Workspace, pairs: Array, most: float, least: float
) -> tuple[float, int]:
    """Set one mode's own law. Returns its weight beside the best pair's, and its best message."""
    total, best, heaviest = 0.0, 0, 0.0
    for j in range(len(work.weights)):
        pair = bind(work.pair, pairs[j])
        if pair.log_weight[0] > least:
            weight = math.exp(pair.log_weight[0] - most)
            total += weight
            if weight > heaviest:
                best, heaviest = j, weight
            conclude(work, pair, state)
            merge(work, work.own_mean, work.own_cov, weight / total, work.part_mean, work.part_cov)
    return total, best


@inline
def go_back(
    work: Workspace,
    modes: Array,
    systems: Systems,
    flows: Flows,
    chain: Chain,
    data: Data,
    out: Output,
    series: int,
    tape: Array,
    messages: Array,
    pairs: Array,
) -> None:
    """Smooth a series from its tape. `messages` has room for (2, K), and `pairs` for (K, K)."""
    K, first, stop = len(work.weights), data.starts[series], data.starts[series + 1]
    for j in range(K):
        message = bind(work.message, messages[0, j])
        fill(message.rows, 0.0)
        fill(message.weights, 0.0)
        message.log_scale[0] = 0.0
    for row in range(stop - 1, first - 1, -1):
        later, earlier = messages[(stop - 1 - row) % 2], messages[(stop - row) % 2]
        states, total = tape[row - first], 0.0
        most = _meet(work, chain, kind_of(chain, min(row + 1, stop - 1)), states, later, pairs)
        for i in range(K):
            state, message = bind(work.state, states[i]), bind(work.message, earlier[i])
            weight, best = _gather(work, state, pairs[i], most, most + chain.negligible)
            work.probability[i], message.log_scale[0] = weight, -math.inf
            if weight == 0.0:
                continue
            total += weight
            report_mode(work, out, row, i, weight / total)
            if row > first:
                mode = bind(work.mode, modes[i])
                load_observation(mode, data, row)
                load_model(mode, systems[i], flows[i], data, row, row - first)
                load_noise(mode)
                scale = (
                    math.log(weight) - state.log_p[0] - bind(work.pair, pairs[i, best]).log_fit[0]
                )
                scale += send_back(work, mode, bind(work.message, later[best]), message)
                message.log_scale[0] = scale
        for i in range(K):
            work.probability[i] /= total
        report_row(work, out, row)
