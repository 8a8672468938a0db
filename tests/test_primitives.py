"""Each compiled primitive against its NumPy definition, unrolled and in loops."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bourn.core import jit
from bourn.core.jit import Layout, bind, entry


@entry
def exercise(layout, memory, outside):
    w = bind(layout, memory)
    jit.fill(w.filled, 2.5)
    jit.copy(w.copied, outside)
    jit.copy(w.transposed.T, w.b)
    jit.magnitude(w.sizes, w.b)
    jit.combine(w.combined, -3.0, w.b, w.sizes)
    jit.scale_rows(w.scaled, w.weights, w.b)
    jit.product(w.product, w.a, w.b)
    jit.multiply_add(w.added, w.a.T, w.b, w.added)
    jit.upper_multiply_add(w.from_upper, w.upper, w.b, w.sizes)
    jit.half_multiply_add(w.half, w.a, w.b, w.sizes)
    jit.half_lower_product(w.from_lower, w.upper.T, w.b)
    jit.reduce_gram(w.gram, w.skip, w.gram_coefficients, w.gram_pivots)
    jit.sweep(w.b, w.weights, w.skip, w.coefficients, w.pivots)


@pytest.mark.parametrize(("rows", "cols"), [(3, 3), (7, 13), (39, 101)])
def test_compiled_code_does_what_numpy_does(rows, cols):
    rng, count = np.random.default_rng(0), rows - 1
    b, weights = rng.normal(size=(rows, cols)), rng.random(rows)
    b[:, count - 1] = 0.0  # a zero pivot
    results = "filled copied sizes combined scaled product added from_upper half from_lower"
    layout = Layout(
        **{name: rng.normal(size=(rows, cols)) for name in results.split()},
        transposed=jit.matrix(cols, rows),
        a=rng.normal(size=(rows, rows)),
        upper=np.triu(rng.normal(size=(rows, rows))),
        b=b,
        weights=weights,
        gram=(b.T[:count] * weights) @ b,
        skip=1.0 * (np.arange(count) == 2),
        coefficients=np.ones((count, cols)),
        pivots=np.ones(count),
        gram_coefficients=np.ones((count, cols)),
        gram_pivots=np.ones(count),
    )
    compiled, plain, outside = layout.allocate(), layout.allocate(), rng.normal(size=(rows, cols))
    exercise(layout, compiled, outside)
    getattr(exercise, "py_func", exercise)(layout, plain, outside)
    got, expected = vars(bind(layout, compiled)), vars(bind(layout, plain))
    for name in "half", "from_lower":
        got[name], expected[name] = np.triu(got[name]), np.triu(expected[name])
    for name in got.keys() - {"gram"}:
        assert_allclose(got[name], expected[name], rtol=1e-9, atol=1e-9, err_msg=name)
    assert_allclose(got["gram_coefficients"], got["coefficients"], atol=1e-8)
    assert_allclose(got["gram_pivots"], got["pivots"], atol=1e-8)
