"""The three ways to run a user's function, and what is said when one fails."""

import math
import random

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, special
from test_nonlinear import PENDULUM, Q, height, same, swing, with_gaps

import bourn
from bourn import Gaussian, InputError, Nonlinear
from bourn.core.jit import call, elementary, entry
from bourn.nonlinear import CoordinatedTurn, Unscented
from bourn.nonlinear.functions.compiling import Function
from bourn.nonlinear.functions.signatures import Signature

pytestmark = pytest.mark.large
NONE = np.empty(0)


def branching(x):
    if x[0] > 0.5:
        return x[0] * x[1] if x[1] < 1 else np.sqrt(x[1])
    return -x[0]


def in_place(x):
    x[0] += x[1] ** -2
    x *= 2
    return x[0]


@pytest.mark.parametrize(
    "f",
    [
        lambda x: (
            np.sin(x) @ np.cos(x) + np.tan(x[0]) - np.tanh(x[1]) * np.sinh(x[0]) / np.cosh(x[1])
        ),
        lambda x: np.exp(x).sum() * np.log(x[1]) + np.expm1(x[0]) - np.log1p(x[1]) + np.log10(x[1]),
        lambda x: (
            np.arctan2(x[0], 2.0) + np.arctan2(-1, x[1]) + np.arcsin(x[0] / 3) * np.arccos(x[1] / 3)
        ),
        lambda x: (
            np.linalg.norm(x)
            + np.hypot(*x)
            + x[1] ** x[0]
            + 2 ** x[0]
            + x[1] ** 2.5
            + np.arctan(x[0])
        ),
        lambda x: (
            abs(x[0] - 1)
            + np.sign(x[0] - 1)
            + x[0] % 0.7
            + 3 % x[1]
            + x[0] // 0.3
            + np.degrees(x[1])
        ),
        lambda x: (
            np.clip(x, 0.4, 1.2).prod() + np.maximum(x[0], 1) + min(x) + np.where(x[0] > 1, x[1], 0)
        ),
        lambda x: (
            np.cross(np.append(x, 1), [1, 2, 3]) @ (x[0] * np.ones(3)) + np.outer(x, x).trace()
        ),
        branching,
        in_place,
    ],
)
def test_a_trace_has_the_values_and_the_slopes_of_its_function(f):
    signature = Signature("f", (("x", ("points", slice(0, 2))),), (), (2, 0, 0))
    compiled = Function(f, signature, {"points": np.ones(2), "noise": NONE, "given": NONE})
    points, values, slopes = (
        np.random.default_rng(0).uniform(0.1, 2, (40, 2)),
        np.empty(40),
        np.empty((40, 2)),
    )
    call(*compiled.code.addresses, 40, points, NONE, NONE, values)
    call(*compiled.slopes.addresses, 40, points, NONE, NONE, slopes)
    assert_allclose(values, [f(x.copy()) for x in points], 1e-13)
    steps = 1e-6 * np.eye(2)
    assert_allclose(
        slopes, [[(f(x + h) - f(x - h)) / 2e-6 for h in steps] for x in points], 1e-6, 1e-7
    )


@entry
def exp_and_log(x, out):
    for k in range(len(x)):
        out[0, k], out[1, k] = elementary.exp(x[k]), elementary.log(x[k])


def test_exp_and_log_are_right_everywhere():
    rng = np.random.default_rng(0)
    edges = [
        0,
        -0.0,
        1,
        np.inf,
        -np.inf,
        np.nan,
        709.7,
        709.8,
        -745,
        -746,
        5e-324,
        1.7e308,
        1 + 1e-12,
    ]
    x = np.r_[
        edges,
        rng.uniform(-750, 750, 9000),
        10 ** rng.uniform(-320, 308, 9000),
        rng.uniform(0, 2, 9000),
    ]
    exp_and_log(x, out := np.empty((2, len(x))))
    with np.errstate(all="ignore"):
        assert_allclose(out, [np.exp(x), np.log(x)], 5e-16, 1e-323)


def by_assignment(x):
    out = np.zeros(2)
    out[0], out[1] = x[0] + 0.1 * x[1], x[1] - 0.9 * math.sin(x[0])
    return out


def through_scipy(x):
    return linalg.solve(np.eye(2), swing(x.astype(float)))


@pytest.mark.parametrize("method", ["extended", "unscented", "iterated"])
def test_all_three_ways_give_one_answer(method, recwarn):
    y = with_gaps(PENDULUM, 10)
    for f in by_assignment, through_scipy:
        model = PENDULUM.replace(transition=f)
        same(model.smooth(y, method=method), PENDULUM.smooth(y, method=method), 1e-6)
    assert all("Python" in str(w.message) and w.filename == __file__ for w in recwarn)


def test_a_slow_function_is_warned_of_once_with_the_reason():
    model = PENDULUM.replace(observation=lambda x: special.erf(height(x).astype(float)))
    with pytest.warns(bourn.SlowFunctionWarning, match="observation runs in Python.*: .+") as said:
        model.filter([1, 2]), model.smooth([1, 2], method="extended")
    assert len(said) == 1


def test_a_change_to_what_a_function_refers_to_is_noticed():
    pushes = np.zeros(4)
    for f in lambda x, t: x + pushes[2] * (t == 2), lambda x, t: x + pushes[int(t)]:
        model = Nonlinear(f, 0, 1, 1, Gaussian(1, 0))
        for pushes[2] in 0, 3, 5:
            assert (
                model.simulate(4).states[3]
                == model.replace().simulate(4).states[3]
                == 1 + pushes[2]
            )


def forgiving(x, t):
    try:
        return x + np.array([0, 0, 0, 0, 0, 0, 0, 0, 0, 9])[int(t)]
    except Exception:
        return x


@pytest.mark.filterwarnings("ignore::bourn.SlowFunctionWarning")
@pytest.mark.parametrize(
    "f",
    [
        lambda x, t: x + {9: 10.0}.get(t, 0.0),
        lambda x, t: x + (10 if t in {8, 9} else 0),
        lambda x, t: x + 1 + ((x[0] > 8) + (x[0] > 9)) + sum([x[0] > 8, x[0] > 9]),
        lambda x, t: x + ((t > 8) & ~(x[0] < 0)) - np.isnan(x[0]),
        forgiving,
    ],
)
def test_what_a_trace_could_misread_is_still_right(f):
    right = [np.ones(1)]
    for t in range(12):
        right.append(f(right[-1], np.float64(t)))
    assert_allclose(Nonlinear(f, 0, 1, 1, Gaussian(1, 0)).simulate(13).states, right)


@pytest.mark.parametrize("rate", [0, 1e-9, 0.00999, 0.01001, -0.7])
def test_a_coordinated_turn_is_the_linear_one_at_that_rate(rate):
    turned = bourn.motion.turn(rate).discretise(2.0)[0] @ [1, 2, 3, 4] if rate else [7, 10, 3, 4]
    assert_allclose(
        CoordinatedTurn(1, 1)(np.array([1, 2, 3, 4, rate]), 2.0), [*turned, rate], 1e-12
    )


def counting(**changes):
    parts = {"transition": lambda x: x + 1, "transition_cov": 1e-6, "observation": lambda x: x}
    return Nonlinear(**parts | changes, observation_cov=1e6, initial=Gaussian(0, 1e-6))


def shrinking(x):
    return x[: int(x[0] < 2.5)]


def raising(x):
    if x[0] > 2.5:
        raise KeyError("mine")
    return x


@pytest.mark.parametrize("method", ["unscented", "extended", "particle", "guided"])
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"observation": lambda x: np.sqrt(2.5 - x)},
            r"observation returns \[nan\] at step 3 of series 0, for the state \[[23]",
        ),
        ({"transition": lambda x: x + 1 + 0 / (x < 2.5)}, r"transition returns \[nan\] at step 4"),
        ({"observation": shrinking}, r"returns shape \(0,\) at step 3 .*must return shape \(1,\)"),
        ({"observation": raising}, r"observation raises KeyError\('mine'\) at step 3"),
        (
            {"transition_cov": lambda x: 1e-6 * (2.5 - x)},
            "transition_cov returns .* at step 4 .* positive semi",
        ),
        ({"transition": lambda x: np.r_[x, x]}, r"transition returns shape \(2,\) at step 1"),
        ({"observation": lambda x: None}, "observation returns nothing at step 0"),
    ],
)
def test_a_failure_names_the_function_and_the_step(method, changes, message):
    with pytest.raises(InputError, match=message):
        counting(**changes).smooth(np.zeros((2, 6, 1)), method=method)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: counting(transition=lambda x: x + np.random.default_rng().normal()).filter([0]),
            "leave its noise out",
        ),
        (
            lambda: counting(transition=lambda x, step: x),
            "takes 'step', but it can be given only x, dt, t, u",
        ),
        (lambda: counting(transition=lambda x, u: x).filter([0]), "needs controls="),
        (lambda: counting(transition=lambda x, dt: x).filter([0], [0]), r"lambda dt: Q \* dt"),
        (lambda: counting().filter([0, 0], controls=[1]), "no function of the model takes u"),
        (lambda: counting().filter([0], method="kalman"), "must be one of unscented, cubature"),
        (
            lambda: counting(transition=lambda x: x + (random.random() < 1e-9)).filter([0]),
            "leave its noise out",
        ),
        (lambda: counting(transition=lambda x: math.sin(x)).filter([0]), r"write x\[0\]"),
        (
            lambda: counting(transition_cov=lambda k: 1 + k),
            "takes 'k', but it can be given only x, dt",
        ),
        (lambda: counting().filter([0], particles=5), r"Particles\(count\)"),
        (lambda: counting(observation_angles=[1]).filter([0]), "lists component 1"),
        (lambda: Nonlinear(swing, Q, height, 1, "diffuse"), "cannot be diffuse"),
        (
            lambda: PENDULUM.filter([0], method=Unscented(1, 0, -1)),
            "could give a negative variance",
        ),
        (
            lambda: counting(observation=lambda x: np.sqrt(x**2)).filter([0], method="extended"),
            "no finite slope at step 0",
        ),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
