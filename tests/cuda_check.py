"""Compile each recursion for CUDA from a thin driver, and print the size of its PTX."""

from types import SimpleNamespace

import numba
import numpy as np

if not hasattr(np, "row_stack"):  # numba-cuda 0.30 looks up this name, which NumPy 2.5 removed
    np.row_stack = np.vstack  # noqa: NPY201

from numba import cuda
from numba.cuda import dispatcher

import bourn
from bourn.cm.kernels.score import Queries, Scores, score_layout, score_one
from bourn.core.jit import bind
from bourn.discrete.kernels import backward as hmm_backward
from bourn.discrete.kernels import forward as hmm_forward
from bourn.discrete.kernels import viterbi
from bourn.gaussian import passes
from bourn.gaussian.kernels.kalman import backward, forward
from bourn.gaussian.kernels.plan import kalman_layout

# To compile a called function numba-cuda asks the card for its version, and there may be no card.
dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=(9, 0))


def filter_driver(layout, memory, system, flow, data, out):
    k = cuda.grid(1)
    forward(bind(layout, memory[k]), system, flow, data, out, None, k, 0)


def smooth_driver(layout, memory, system, flow, data, out, tape, end):
    k = cuda.grid(1)
    work = bind(layout, memory[k])
    if forward(work, system, flow, data, out, tape, k, 0):
        backward(work, data, out, tape, k, end, 0)


def score_driver(layout, memory, queries, out):
    k = cuda.grid(1)
    score_one(bind(layout, memory[k]), queries, out, k)


def posterior_driver(work, columns, dense, reverse, evidence, starts, tape, scales, counts):
    k = cuda.grid(1)
    first, stop = starts[k], starts[k + 1]
    hmm_forward.forward(work[k, 0], columns, dense, evidence, first, stop, k - k, tape, scales)
    hmm_backward.backward(work[k, 1], columns, dense, reverse, tape, first, stop, k - k, counts)


def viterbi_driver(work, columns, dense, index, logs, starts, pointers, path):
    k = cuda.grid(1)
    first, stop = starts[k], starts[k + 1]
    viterbi.ascend(work[k, 0], columns, dense, index, logs, first, stop, k - k, pointers)
    viterbi.descend(work[k, 0], logs.shape[1], pointers, first, stop, path)


def check(driver, layout, *arguments):
    report(driver, layout, np.zeros((1, layout.size)), *arguments)


def report(driver, *arguments):
    signature = tuple(map(numba.typeof, arguments))
    ptx, _ = cuda.compile_ptx(driver, signature, cc=(9, 0))
    print(driver.__name__, ".entry" in ptx, ptx.count("fma.rn.f64"))


y = np.zeros((3, 2))
discrete = bourn.LinearGaussian(np.tri(4), np.eye(4), np.eye(2, 4), np.eye(2))._pose(y, None, None)
turning = bourn.ContinuousLinear(bourn.motion.turn(1), np.eye(2))._pose(y, range(3), None, None)
out = passes.allocate(discrete, moments=True)
check(filter_driver, kalman_layout(4, 2, 1, False), *discrete.for_kernels, out)
tape, end = passes.new_tape(turning, 3), np.zeros((0, 1, 1))
check(smooth_driver, kalman_layout(4, 2, 1, True), *turning.for_kernels, out, tape, end)
queries = Queries(*(np.zeros((1,) * ndim) for ndim in (3, 3, 2, 2, 4, 4, 4, 4, 4, 4)))
check(
    score_driver, score_layout(2, 1, 2), queries, Scores(*(np.zeros((1,) * n) for n in (3, 5, 5)))
)
hmm = bourn.HMM([1], [[1]], bourn.emissions.Categorical([[1]]))
chain, evidence = hmm.chain, hmm.emission.evidence
model, rows = (np.zeros((1,) * 4), chain.columns, chain.dense), np.zeros(2, int)
kept = np.zeros((1, 1)), np.zeros(0), chain.new_counts()
report(posterior_driver, *model, chain.reverse, evidence, rows, *kept)
report(viterbi_driver, *model, rows, evidence.logs, rows, np.zeros((1, 8), np.uint8), rows)
