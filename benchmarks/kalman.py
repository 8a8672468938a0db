"""Kalman smoothing and likelihoods, beside statsmodels, fast-kalman and dynamax."""

import functools

import numpy as np
from statsmodels.tsa.statespace import kalman_filter, kalman_smoother

import bourn
from benchmarks.timing import compare, table


def dense_model(n, m, rng):
    """A stable model with no structure to exploit."""
    F, Q, R = rng.normal(size=(n, n)), rng.normal(size=(n, 2 * n)), rng.normal(size=(m, 2 * m))
    F *= 0.95 / np.abs(np.linalg.eigvals(F)).max()
    start = bourn.Gaussian(np.zeros(n), np.eye(n))
    return bourn.LinearGaussian(F, Q @ Q.T / n, rng.normal(size=(m, n)), R @ R.T / m, start)


def with_gaps(model, steps, rng):
    y = model.simulate(steps, rng=rng).observations
    y[rng.random(steps) < 0.1] = np.nan
    return y


def statsmodels_settings(model, y, kind=kalman_smoother.KalmanSmoother):
    """The peer under each of its filtering methods, computing no more than we do."""
    for method in "conventional", "univariate":
        m, n = model.observation.shape
        peer = kind(m, n)
        peer.bind(y.copy())
        for name, matrix in ("transition", model.transition), ("state_cov", model.transition_cov):
            peer[name] = matrix if matrix.ndim == 2 else np.dstack([*matrix, matrix[-1]])
        peer["design"], peer["obs_cov"] = model.observation, model.observation_cov
        peer["selection"] = np.eye(n)
        if isinstance(model.initial, bourn.Gaussian):
            peer.initialize_known(model.initial.mean, model.initial.cov)
        else:
            peer.initialize_diffuse()
        peer.filter_univariate = method == "univariate"
        peer.smoother_output = kalman_smoother.SMOOTHER_STATE | kalman_smoother.SMOOTHER_STATE_COV
        yield f"statsmodels, {method}", peer


def moments(result):
    return result.mean, result.cov


def smoothing(work, model, y, target=None, ours=None):
    """`ours` smooths the leading states of `model` in some other way."""
    ours = ours or functools.partial(model.smooth, y)
    n = ours().mean.shape[1]

    def theirs(peer):
        result = peer.smooth()
        return result.smoothed_state.T[:, :n], result.smoothed_state_cov.T[:, :n, :n]

    peers = {name: functools.partial(theirs, peer) for name, peer in statsmodels_settings(model, y)}
    compare(f"smooth {work}", len(y), lambda: moments(ours()), peers, target)


def likelihood(work, model, y, target=None):
    def theirs(peer):
        return (peer.loglike(conserve_memory=kalman_filter.MEMORY_CONSERVE),)

    peers = {name: functools.partial(theirs, peer) for name, peer in statsmodels_settings(model, y)}
    compare(f"log-likelihood {work}", len(y), lambda: (model.log_likelihood(y),), peers, target)


def against_fast_kalman(model, y):
    """It has no gaps and no likelihood, so the check is its last state against our filter's."""
    import kalman

    last = model.filter(y).mean[-1]

    def theirs():
        peer = kalman.LinearKalmanFilter(*model.observation.shape[::-1])
        matrices = model.transition, model.transition_cov, model.observation, model.observation_cov
        peer.F, peer.Q, peer.H, peer.R = (matrix.ravel().tolist() for matrix in matrices)
        peer.x, peer.P = model.initial.mean.tolist(), model.initial.cov.ravel().tolist()
        return (peer.update_many(y)["x"],)  # it predicts first, which a long series forgets

    def ours():
        model.log_likelihood(y)
        return (last,)

    compare("log-likelihood 4x2, no gaps", len(y), ours, {"fast-kalman": theirs}, 4)


def against_dynamax(work, intensity, R, rng, target=None):
    import jax

    jax.config.update("jax_enable_x64", True)
    import jax.numpy as jnp
    from dynamax.linear_gaussian_ssm import inference

    start = bourn.Gaussian(np.zeros(4), np.eye(4))
    model = bourn.ContinuousLinear(bourn.motion.constant_velocity(2, intensity), R, start)
    times = rng.uniform(0.5, 1.5, (2000, 200)).cumsum(axis=1)
    y = model.simulate(times, rng=rng).observations

    def one_step(h):
        F, Q = jnp.array([[1, h], [0, 1]]), jnp.array([[h**3 / 3, h**2 / 2], [h**2 / 2, h]])
        return jnp.kron(F, jnp.eye(2)), jnp.kron(Q, intensity)

    @jax.jit
    @jax.vmap
    def smooth(y, times):
        F, Q = jax.vmap(one_step)(jnp.diff(times, prepend=0))  # entry k leads into step k
        params = inference.make_lgssm_params(start.mean, start.cov, F, Q, jnp.eye(2, 4), R)
        result = inference.lgssm_smoother(params, y)
        return result.smoothed_means, result.smoothed_covariances

    resident = jnp.asarray(y), jnp.asarray(times)
    peers = {"dynamax": lambda: jax.block_until_ready(smooth(*resident))}
    compare(work, times.size, lambda: moments(model.smooth(y, times)), peers, target)


def run():
    rng = np.random.default_rng(0)
    table("Work", "bourn, ns a step", "Fastest peer", "Its ns a step", "Ratio", "Target")
    model = dense_model(4, 2, rng)
    y = with_gaps(model, 100_000, rng)
    smoothing("4x2", model, y, 15)
    likelihood("4x2", model, y, 12)
    against_fast_kalman(model, model.simulate(100_000, rng=rng).observations)
    for n, m, steps, target in (
        (6, 3, 50_000, 10),
        (8, 4, 50_000, 6),
        (12, 6, 20_000, 3),
        (64, 16, 1000, 1.2),
    ):
        larger = dense_model(n, m, rng)
        smoothing(f"{n}x{m}", larger, with_gaps(larger, steps, rng), target)
    fleet = "smooth 2,000 series of 200, own time steps"
    against_dynamax(fleet, np.eye(2) / 10, np.eye(2), rng, 20)
    against_dynamax(f"{fleet}, coupled axes", np.eye(2) / 10 + 0.03, np.eye(2) + 0.3, rng, 20)

    table("Other inputs", "bourn, ns a step", "Fastest peer", "Its ns a step", "Ratio", "")
    smoothing("4x2, 20 steps", model, y[:20])
    likelihood("4x2, 20 steps", model, y[:20])
    F, Q, H, R = model.transition, model.transition_cov, model.observation, model.observation_cov
    for work, other in {
        "diffuse start": bourn.LinearGaussian(F, Q, H, R),
        "precise sensor": bourn.LinearGaussian(F, Q, H, R / 1e6, model.initial),
        "exact sensor": bourn.LinearGaussian(F, Q, H, R * 0, model.initial),
    }.items():
        smoothing(f"4x2, {work}", other, y)
    for n, m, steps in (1, 1, 100_000), (20, 5, 10_000):
        other = dense_model(n, m, rng)
        seen = with_gaps(other, steps, rng)
        smoothing(f"{n}x{m}", other, seen)
        likelihood(f"{n}x{m}", other, seen)
