"""Hidden Markov models beside hmmlearn and dynamax, and networks beside pyAgrum.

One part can be run alone, as ``python -m benchmarks.discrete inference``.
"""

import logging
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np
from scipy import sparse

import bourn
from benchmarks.timing import compare, race, report, row, table
from bourn.emissions import Categorical, Normal
from bourn.nodes import Table

DATA = Path(__file__).parents[2] / "shared" / "data"
HEADINGS = "bourn, ns a step", "Fastest peer", "Its ns a step", "Ratio", "Target"


def in_hmmlearn(model, **options):
    from hmmlearn import hmm

    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    own, options = model.emission, {"implementation": "scaling", "init_params": ""} | options
    if isinstance(own, Categorical):
        peer = hmm.CategoricalHMM(model.states, **options)
        peer.emissionprob_ = own.probabilities.copy()
    else:
        kind = "full" if own.full else "diag"
        peer = hmm.GaussianHMM(model.states, kind, covars_prior=0, **options)
        peer.means_, peer.covars_ = own.centres.copy(), own.spreads.copy()
    peer.startprob_, peer.transmat_ = model.initial.copy(), model.transition.copy()
    return peer


def in_dynamax(model):
    """Its smoother and its Viterbi, each compiled together with the emission."""
    import jax

    jax.config.update("jax_enable_x64", True)
    from dynamax.hidden_markov_model import inference

    own, chain = model.emission, (jax.numpy.array(model.initial), jax.numpy.array(model.transition))

    def logs(y):
        if isinstance(own, Categorical):
            return jax.numpy.log(own.probabilities.T)[y[:, 0]]
        return jax.scipy.stats.norm.logpdf(y, own.means, np.sqrt(own.variances))

    return (
        jax.jit(lambda y: inference.hmm_smoother(*chain, logs(y)).smoothed_probs),
        jax.jit(lambda y: inference.hmm_posterior_mode(*chain, logs(y))),
    )


def one_model(work, model, steps, targets):
    y, peer = model.simulate(steps, rng=0).observations, in_hmmlearn(model)
    smooth, decode = in_dynamax(model)
    compare(
        f"posteriors, {work}",
        steps,
        lambda: (model.smooth(y).probability,),
        {"hmmlearn": lambda: (peer.predict_proba(y),), "dynamax": lambda: (np.asarray(smooth(y)),)},
        targets[0],
    )

    def density(path):  # paths may tie
        logs = model.emission.log_likelihoods(y)[np.arange(steps), path].sum()
        return logs + np.log(model.transition[path[:-1], path[1:]]).sum()

    calls = {
        "bourn": lambda: model.most_likely(y).states,
        "hmmlearn": lambda: peer.predict(y),
        "dynamax": lambda: np.asarray(decode(y)),
    }
    np.testing.assert_allclose(np.ptp([density(call()) for call in calls.values()]), 0, atol=1e-6)
    report(f"Viterbi, {work}", race(calls, 5), 1e9 / steps, targets[1])


def inference():
    rng = np.random.default_rng(0)
    table("Work", *HEADINGS)
    for states, steps, target in (
        (4, 100_000, 3),
        (16, 50_000, 3),
        (64, 10_000, 2.5),
        (4, 100, None),
    ):
        chain = np.full(states, 1 / states), rng.dirichlet(np.ones(states), states)
        symbols = Categorical(rng.dirichlet(np.ones(20), states))
        for name, emission in ("symbols", symbols), ("normal", Normal(np.arange(states), 1)):
            work = f"{states} states, {name}" + ", 100 steps" * (steps == 100)
            one_model(work, bourn.HMM(*chain, emission), steps, (target, target and 3))


def baum_welch(work, model, y, target):
    iterations, lengths = 10, y.lengths

    def ours():
        return model.fit(y, max_iterations=iterations, tolerance=0).model

    def theirs(implementation):
        peer = in_hmmlearn(model, n_iter=iterations, tol=-np.inf, implementation=implementation)
        return peer.fit(y.values, lengths)

    np.testing.assert_allclose(ours().transition, theirs("scaling").transmat_, atol=1e-6)
    best = race({"bourn": ours, "hmmlearn": lambda: theirs("scaling")}, 3)
    report(work, best, 1e9 / iterations / len(y.values), target)


def learning():
    rng = np.random.default_rng(0)
    table("Baum-Welch, for each iteration", *HEADINGS)
    chain = np.full(8, 1 / 8), rng.dirichlet(np.ones(8), 8) / 4 + 0.75 * np.eye(8)
    model = bourn.HMM(*chain, Normal(rng.normal(size=(8, 13)), 2))
    many = bourn.Batch(model.simulate(40, series=1000, rng=0).observations)
    baum_welch("8 states, 13 features, 1,000 series of 40", model, many, 8)
    one = bourn.Batch([model.simulate(40_000, rng=0).observations])
    baum_welch("8 states, 13 features, one series of 40,000", model, one, 8)
    full = model.replace(variances=np.tile(np.eye(13), (8, 1, 1)))
    baum_welch("the same, with full covariances", full, one, None)
    symbols = model.replace(emission=Categorical(rng.dirichlet(np.ones(20), 8)))
    y = bourn.Batch([symbols.simulate(40_000, rng=0).observations])
    baum_welch("8 states, 20 symbols, one series of 40,000", symbols, y, None)
    if (DATA / "speech").is_dir():
        with np.load(DATA / "speech" / "fsdd-mfcc.npz") as data:
            parts = np.split(data["features"].astype(float), np.cumsum(data["lengths"])[:-1])
            y = bourn.Batch([parts[i] for i in np.flatnonzero(data["digit"] == 7)])
        start = bourn.HMM.learn(y, 8, restarts=0, max_iterations=1, tolerance=0).model
        baum_welch("8 states, 300 recordings of one digit", start, y, 8)


def coupled(count, size, rng):
    """Chains in a row, each moved by its neighbour and seen by a sensor of its own."""
    initial, transition = [], []
    for i in range(count):
        parents = [f"x{k}x[-1]" for k in range(max(i - 1, 0), i + 1)]
        initial.append(Table(f"x{i}x", [], np.full(size, 1 / size)))
        transition.append(
            Table(f"x{i}x", parents, rng.dirichlet([1] * size, [size] * len(parents)))
        )
        transition.append(Table(f"y{i}y", f"x{i}x", rng.dirichlet([1] * size, size)))
    return bourn.DBN(initial, transition)


def one_network(work, network, observed, *, unrolled=True, steps=1000):
    """pyAgrum's engine for repeating slices; and, where it ends, that for the unrolled network."""
    import pyagrum
    from pyagrum import ktbn

    drawn = network.simulate(steps, rng=0).states
    y = {name: drawn[name] for name in observed}
    hidden = [name for name in network.variables if name not in y]
    rolled, whole = (
        ktbn.KTBN.fromBN(network.to_pyagrum()),
        network.to_pyagrum(steps * unrolled or 1),
    )
    given = [(name, t, int(value)) for name in y for t, value in enumerate(y[name])]

    def by_slices():
        engine = ktbn.KTBNInference(rolled)
        for name, t, value in given:
            engine.addObservation(f"{name}_", t, value)
        for name in hidden:
            engine.addTarget(f"{name}_")
        engine.makeInference(steps)
        return engine.posterior(f"{hidden[0]}_", steps // 2).toarray()

    def as_a_whole():
        engine = pyagrum.LazyPropagation(whole)
        engine.setEvidence({f"{name}_{t}": value for name, t, value in given})
        laws = [engine.posterior(f"{name}_{t}") for name in hidden for t in range(steps)]
        return laws[steps // 2].toarray()

    def ours():
        return network.smooth(y).probability[hidden[0]][steps // 2]

    best, answer = race({"bourn": ours}, 3), ours()
    for name, call in [("pyAgrum, by slices", by_slices), ("pyAgrum, unrolled", as_a_whole)][
        : 1 + unrolled
    ]:
        start = time.perf_counter()
        try:
            theirs = call()
        except pyagrum.IncompatibleEvidence:
            print(f"({name} is left out of the next row, as it calls the evidence impossible)")
            continue
        best[name] = time.perf_counter() - start
        if best[name] < 2:
            best |= race({name: call}, 2)
        if not np.allclose(theirs, answer, atol=1e-6):
            print(f"({name} is left out of the next row, as it gives {theirs} for {answer})")
            del best[name]
    report(work, best, 1e9 / steps, 10)


def networks():
    rng = np.random.default_rng(0)
    table("Smoothing 1,000 steps", *HEADINGS)
    for count, size in (1, 2), (3, 3), (6, 3):
        network = coupled(count, size, rng)
        work = f"{count} coupled chains of {size} states" if count > 1 else "one chain of 2 states"
        one_network(work, network, network.structure.leaves, unrolled=count < 6)


def water():
    if (DATA / "networks").is_dir():
        network = bourn.DBN.read(DATA / "networks" / "water.bif")
        table("Smoothing 1,000 steps", *HEADINGS)
        one_network("water.bif", network, ["CKNN_12", "CNON_12"], unrolled=False)


def scale():
    table("Work", "Seconds", "Peak MB beyond the input")
    rng = np.random.default_rng(0)
    chain = np.full(4, 1 / 4), rng.dirichlet(np.ones(4), 4)
    line = sparse.diags_array([1.0, 2, 4, 8, 4, 2, 1], offsets=range(-3, 4), shape=(10_000,) * 2)
    grid = bourn.HMM(np.full(10_000, 1e-4), line / line.sum(1)[:, None])
    apart = np.arange(10_000) - np.linspace(4000, 5000, 1000)[:, None]
    symbols = bourn.HMM(*chain, Categorical(rng.dirichlet(np.ones(20), 4)))
    for work, verb, make in (
        (
            "likelihood of 100 million symbols",
            symbols.log_likelihood,
            lambda: rng.integers(20, size=10**8, dtype=np.int8),
        ),
        (
            "likelihood of 100 million numbers",
            bourn.HMM(*chain, Normal(range(4), 1)).log_likelihood,
            lambda: rng.random(10**8, np.float32),
        ),
        ("smooth 10,000 sparse states, 1,000 steps", grid.smooth, lambda: -((apart / 1e5) ** 2)),
        ("the same, with most states faint", grid.smooth, lambda: -((apart / 30) ** 2)),
    ):
        y = make()
        verb(y[:10])
        start = time.perf_counter()
        verb(y)
        seconds = time.perf_counter() - start
        tracemalloc.start()
        verb(y)
        row(work, f"{seconds:.2f}", f"{tracemalloc.get_traced_memory()[1] / 1e6:.1f}")
        tracemalloc.stop()


def run():
    for part in inference, learning, networks, water, scale:
        part()


if __name__ == "__main__":
    for name in sys.argv[1:] or ["run"]:
        globals()[name]()
