"""Nonlinear, switching and particle filters, beside kalman-py, dynamax, filterpy and particles."""

import functools
import tracemalloc

import numpy as np

import bourn
from benchmarks.timing import compare, race, report, row, table
from bourn.nonlinear import Particles, Unscented

F, Q = bourn.motion.constant_velocity(2, 0.01).discretise(1.0)
F = F * 0.99  # so that a long track stays in view
R, START = np.diag([25, 0.01**2]), bourn.Gaussian([0, 0, 1, 1], np.diag([400, 400, 4, 4]))


def radar(x, xp=np):
    east, north = x[0] + 3000, x[1] + 2000
    return xp.array([xp.sqrt(east**2 + north**2), xp.arctan2(north, east)])


def swing(x, xp=np):
    return xp.array([x[0] + 0.1 * x[1], 0.98 * x[1] - 0.3 * xp.sin(x[0])])


def height(x, xp=np):
    return xp.array([xp.sin(x[0])])


MODELS = {
    "radar, 4x2": (lambda x, xp=np: F @ x, Q, radar, R, START),
    "pendulum, 2x1": (
        swing,
        np.eye(2) / 1000,
        height,
        np.eye(1) / 100,
        bourn.Gaussian([0.5, 0], np.eye(2) / 100),
    ),
}


def jax_smoothers(parts, method, y):
    import jax

    jax.config.update("jax_enable_x64", True)
    import kalman_py
    from dynamax import nonlinear_gaussian_ssm as ssm

    f, Q, h, R, start = parts
    f, h = (functools.partial(own, xp=jax.numpy) for own in (f, h))
    params = ssm.ParamsNLGSSM(start.mean, start.cov, f, Q, h, R)
    if method == "extended":
        smooth, kind = ssm.extended_kalman_smoother, kalman_py.ExtendedKalmanFilter
    else:
        hyper, kind = ssm.UKFHyperParams(1.0, 2.0, 0.0), kalman_py.UnscentedKalmanFilter
        smooth = functools.partial(ssm.unscented_kalman_smoother, hyperparams=hyper)
    dynamax = jax.jit(
        lambda y: (lambda s: (s.smoothed_means, s.smoothed_covariances))(smooth(params, y))
    )
    peer, data = kind(lambda x, dt: f(x), h, Q, R, start.mean, start.cov), jax.numpy.asarray(y)

    def other():
        found = peer.smooth(peer.filter(data, 1.0, backend="jax"))
        return np.asarray(found.means), np.asarray(found.covs)

    return {"dynamax": lambda: tuple(map(np.asarray, dynamax(data))), "kalman-py": other}


def smoothing(name, parts, method, steps):
    model = bourn.Nonlinear(*parts)
    y, own = (
        model.simulate(steps, rng=0).observations,
        Unscented(1) if method == "unscented" else method,
    )

    def ours():
        found = model.smooth(y, method=own)
        return found.mean, found.cov

    # kalman-py predicts before its first observation, so the start is left out; and dynamax adds
    # 1e-9 to what it inverts.
    calls = {"bourn": ours, **jax_smoothers(parts, method, y)}
    for peer, call in calls.items():
        for mine, theirs in zip(ours(), call(), strict=True):
            tolerance = 1e-4 * abs(mine[500:]).max()
            np.testing.assert_allclose(mine[500:], theirs[500:], atol=tolerance, err_msg=peer)
    report(f"{method} smoothing, {name}, {steps:,} steps", race(calls, 5), 1e9 / steps, 5)


def switching(count, steps=1000):
    from filterpy import kalman

    A, first = 0.9 * np.eye(count) + 0.1 / count, np.full(count, 1 / count)
    modes = [
        bourn.LinearGaussian(F, Q * 30**k, np.eye(2, 4), np.eye(2), START) for k in range(count)
    ]
    model = bourn.Switching(modes, first, A)
    y = model.simulate(steps, rng=0).observations

    def theirs():
        filters, means = [kalman.KalmanFilter(4, 2) for _ in modes], []
        for own, mode in zip(filters, modes, strict=True):
            own.x, own.P, own.F, own.Q, own.H = (
                START.mean,
                START.cov,
                F,
                mode.transition_cov,
                np.eye(2, 4),
            )
        peer = kalman.IMMEstimator(filters, first, A)
        for k, seen in enumerate(y):
            if k:
                peer.predict()
            peer.update(seen)
            means.append(peer.x.copy())
        return (np.array(means),)

    compare(
        f"IMM filter, {count} modes, 4x2",
        steps,
        lambda: (model.filter(y).mean,),
        {"filterpy": theirs},
        100,
    )


MEAN, MEMORY, SD = -1.02, 0.9702, 0.178
VOLATILITY = bourn.Generative(
    lambda rng: rng.normal(MEAN, SD / np.sqrt(1 - MEMORY**2)),
    lambda x, rng: rng.normal(MEAN + MEMORY * (x - MEAN), SD),
    lambda y, x: -0.5 * (np.log(2 * np.pi) + x + y**2 * np.exp(-x)),
    observation=lambda x, rng: rng.normal(0, np.exp(x / 2)),
)


def bootstrap(count, steps=200):
    import particles
    from particles import collectors, state_space_models

    y = VOLATILITY.simulate(steps, rng=0).observations[:, 0]
    model = state_space_models.Bootstrap(
        state_space_models.StochVol(mu=MEAN, rho=MEMORY, sigma=SD), y
    )

    def theirs(*collect):
        run = particles.SMC(model, N=count, collect=[kind() for kind in collect] or "off")
        run.run()
        return run.logLt

    for verb, ours, peer in (
        ("likelihood", lambda: VOLATILITY.log_likelihood(y, method=Particles(count)), theirs),
        (
            "filter",
            lambda: VOLATILITY.filter(y, method=Particles(count)).log_likelihood,
            lambda: theirs(collectors.Moments),
        ),
    ):
        assert abs(ours() - peer()) < 50 / np.sqrt(count)
        best = race({"bourn": ours, "particles": peer}, 5)
        report(f"bootstrap {verb}, {count:,} particles, each", best, 1e9 / steps / count, 4)


def memory():
    table("Steps, with 10,000 particles", "Peak kB of a likelihood")
    for steps in 100, 10_000:
        y = VOLATILITY.simulate(steps, rng=0).observations
        tracemalloc.start()
        VOLATILITY.log_likelihood(y, rng=0)
        row(f"{steps:,}", f"{tracemalloc.get_traced_memory()[1] / 1000:,.0f}")
        tracemalloc.stop()


def run():
    table("Work", "bourn, ns a step", "Fastest peer", "Its ns", "Ratio", "Target")
    for name, parts in MODELS.items():
        for method in "extended", "unscented":
            smoothing(name, parts, method, 10_000)
    for count in 2, 4:
        switching(count)
    for count in 1000, 100_000:
        bootstrap(count)
    memory()
