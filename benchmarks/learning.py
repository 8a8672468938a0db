"""Fits and posterior draws beside statsmodels; live updates beside fast-kalman and filterpy."""

import functools

import numpy as np
import statsmodels.api as sm
from statsmodels.tsa.statespace import mlemodel, simulation_smoother

import bourn
from benchmarks.kalman import dense_model, statsmodels_settings, with_gaps
from benchmarks.timing import race, report, table


class Noises(mlemodel.MLEModel):
    """A model's noise covariances for statsmodels to fit, as Cholesky factors."""

    def __init__(self, model, y):
        n = model.size
        super().__init__(y, k_states=n, k_posdef=n)
        self["design"], self["transition"] = model.observation, model.transition
        self["selection"] = np.eye(n)
        self.initialize_known(model.initial.mean, model.initial.cov)
        self.covs = {"state_cov": model.transition_cov, "obs_cov": model.observation_cov}

    @property
    def start_params(self):
        return np.concatenate(
            [np.linalg.cholesky(c)[np.tril_indices(len(c))] for c in self.covs.values()]
        )

    def update(self, params, **options):
        params = super().update(params, **options)
        for name, cov in self.covs.items():
            factor, lower = np.zeros(cov.shape, params.dtype), np.tril_indices(len(cov))
            factor[lower], params = params[: len(lower[0])], params[len(lower[0]) :]
            self[name] = factor @ factor.T


def fitting(work, ours, peer, target=None, rounds=9, **options):
    """The peer is asked for its parameters alone, by each method that reaches the same optimum."""
    best, calls = ours(), {}
    assert best.converged
    for method in "lbfgs", "bfgs":
        call = functools.partial(
            peer.fit, method=method, maxiter=1000, disp=0, return_params=True, **options
        )
        shortfall = best.log_likelihood - peer.loglike(call())
        assert shortfall > -1e-6, (work, method, shortfall)
        if shortfall < 0.01:
            calls[f"statsmodels, {method}"] = call
    report(f"fit {work}", race({"bourn": ours, **calls}, rounds), 1e3, target)


def fits(rng):
    table("Work", "bourn, ms", "Fastest peer", "Its ms", "Ratio", "Target")
    nile = sm.datasets.nile.load_pandas().data["volume"].to_numpy()
    long = rng.normal(size=5000).cumsum() + 3 * rng.normal(size=5000)
    for work, y in {"the Nile, 100 steps": nile, "a local level, 5,000 steps": long}.items():
        peer = sm.tsa.UnobservedComponents(y, "local level", use_exact_diffuse=True)
        R, Q = peer.start_params
        model = bourn.LinearGaussian(1, Q, 1, R)
        fitting(work, functools.partial(model.fit, y), peer, 10, start_params=[R, Q])
    true = dense_model(2, 2, rng)
    y = with_gaps(true, 2000, rng)
    start = true.replace(transition_cov=np.eye(2), observation_cov=np.eye(2))
    fitting("6 covariances, 2,000 steps", functools.partial(start.fit, y), Noises(start, y), 10, 3)

    def arma(phi, theta, variance):
        noise = variance * np.outer([1, theta], [1, theta])
        return bourn.LinearGaussian([[phi, 1], [0, 0]], noise, [1, 0], 0, "stationary")

    y = arma(0.9, -0.4, 2.0).simulate(5000, rng=rng).observations
    ours, first = functools.partial(bourn.fit_model, arma, y), [0.1, 0.1, 1.0]
    peer = sm.tsa.SARIMAX(y, order=(1, 0, 1))
    fitting("ARMA(1, 1) by `fit_model`, 5,000 steps", lambda: ours(first), peer, start_params=first)


def draws(work, model, y, count, target=None):
    """Draws cannot be compared one by one, so each side's are checked against the smoother."""
    law, rng = model.smooth(y), np.random.default_rng(0)
    calls = {"bourn": lambda: model.sample_posterior(y, count, rng=rng)}

    def theirs(sampler):
        paths = []
        for _ in range(count):
            sampler.simulate()
            paths.append(sampler.simulated_state.T.copy())
        return np.array(paths)

    for name, peer in statsmodels_settings(model, y, simulation_smoother.SimulationSmoother):
        sampler = peer.simulation_smoother(simulation_smoother.SIMULATION_STATE)
        calls[name] = functools.partial(theirs, sampler)
    calls["statsmodels, banded"] = functools.partial(theirs, peer.simulation_smoother(method="cfa"))
    for name, call in calls.items():
        errors = (call() - law.mean) / np.sqrt(law.cov.diagonal(0, 1, 2))
        assert abs(errors.mean()) < 0.05, name
        assert abs(errors.std() - 1) < 0.05, name
    best, unit = race(calls), 1e9 / (count * len(y))
    banded = {name: best[name] for name in ("bourn", "statsmodels, banded")}
    report(work, {name: t for name, t in best.items() if "banded" not in name}, unit, target)
    report(work, banded, unit, target)


def live(model, y):
    import kalman
    from filterpy.kalman import KalmanFilter

    matrices = model.transition, model.transition_cov, model.observation, model.observation_cov
    stream, fast, plain = model.stream(), kalman.LinearKalmanFilter(4, 2), KalmanFilter(4, 2)
    fast.F, fast.Q, fast.H, fast.R = (matrix.ravel().tolist() for matrix in matrices)
    plain.F, plain.Q, plain.H, plain.R = matrices

    def filterpy(row):
        plain.predict()
        plain.update(row)

    def feed(update, rows):
        for row in rows:
            update(row)

    def read(update, state, name, rows):
        for row in rows:
            update(row)
            getattr(state, name)

    for form, rows in {"list": y.tolist(), "array": list(y)}.items():
        updates = {"bourn": stream.update, "fast-kalman": fast.update, "filterpy": filterpy}
        best = race({name: functools.partial(feed, call, rows) for name, call in updates.items()})
        np.testing.assert_allclose([fast.x, plain.x.ravel()], [stream.mean] * 2, 1e-6)
        for name, target in ("fast-kalman", 1.5), ("filterpy", 20):
            pair = {"bourn": best["bourn"], name: best[name]}
            report(f"live update 4x2, {form} in", pair, 1e9 / len(y), target)
    calls = {
        "bourn": functools.partial(read, stream.update, stream, "mean", rows),
        "fast-kalman": functools.partial(read, fast.update, fast, "x", rows),
    }
    report("the same, and read the mean", race(calls), 1e9 / len(y))


def run():
    rng = np.random.default_rng(0)
    fits(rng)
    table("Work", "bourn, ns a step", "Fastest peer", "Its ns a step", "Ratio", "Target")
    model = dense_model(4, 2, rng)
    y = with_gaps(model, 50_000, rng)
    draws("1 posterior draw, 4x2", model, y, 1, 10)
    draws("100 posterior draws, 4x2", model, y[:1000], 100, 10)
    live(model, model.simulate(1000, rng=rng).observations)
