"""Dynamic Bayesian networks against the unrolled network, listed in full or in pyAgrum."""

import functools
import gzip
import itertools
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from paths import log, random_table
from scipy import stats
from scipy.special import logsumexp

import bourn
from bourn import DBN, InputError
from bourn.networks import exact
from bourn.nodes import Linear, Table

close = functools.partial(assert_allclose, rtol=1e-9, atol=1e-60)


def binary(ones):
    return np.stack([1 - np.array(ones), ones], axis=-1)


LINKED = DBN(
    [Table("R", [], binary(0.3)), Table("S", "R", binary([0.1, 0.8]))],
    [
        Table("R", "R[-1]", binary([0.2, 0.7]), states=["no", "yes"]),
        Table("S", ["S[-1]", "R"], binary([[0.05, 0.6], [0.5, 0.95]])),
        Table("M", "S", binary([0.15, 0.9])),
    ],
)


@pytest.mark.parametrize(
    ("y", "steps"),
    [
        ({"M": {0: 1, 2: 1}, "R": {1: "no"}}, 4),
        ({"M": [1, None, [0, 1]], "R": np.ma.masked_array([1, 0], [1, 0])}, 4),
        (pd.DataFrame({"M": [1, np.nan, 1, np.nan], "R": [None, "no", None, None]}), None),
        (pl.DataFrame({"M": [1, None, 1, None], "R": [None, "no", None, None]}), None),
    ],
)
def test_evidence_on_a_node_that_links_slices(y, steps):
    result = LINKED.smooth(y, steps=steps)
    assert_allclose(np.exp(result.log_likelihood), 0.0720835875)
    assert_allclose(
        result.probability["S"][:, 1], [0.6891999, 0.5056302, 0.7168110, 0.5519503], 1e-6
    )
    assert_allclose(result.to_frame()["R=yes"], [0.3983922, 0, 0.3669287, 0.3834644], 1e-6)


def random_network(rng):
    sizes = dict(zip("abc", rng.integers(1, 4, rng.integers(1, 4)), strict=False))
    depth, zeros = rng.integers(1, 3), rng.choice([0, 0.5])

    def nodes(step):
        order = rng.permutation(list(sizes)).tolist()
        for k, name in enumerate(order):
            links = [(p, 0) for p in order[:k]] + list(itertools.product(sizes, range(1, step + 1)))
            links = [links[i] for i in rng.permutation(len(links))[: rng.integers(4)]]
            table = random_table(rng, *(sizes[p] for p, _ in links), sizes[name], zeros=zeros)
            yield Table(name, [f"{p}[-{lag}]" if lag else p for p, lag in links], table)

    return DBN([list(nodes(step)) for step in range(depth)], nodes(depth)), sizes


def unroll(network, sizes, steps):
    """Every assignment, as its values of each variable at each step, and its log probability."""
    keys = list(itertools.product(sizes, range(steps)))
    grid = np.indices([sizes[name] for name, _ in keys]).reshape(len(keys), -1)
    values, prior = dict(zip(keys, grid, strict=True)), 0
    for name, t in keys:
        node = network.node(name, t)
        prior += log(node.probabilities[entries(node, values, t)])
    return values, prior


def entries(node, values, t):
    return (*(values[parent, t - lag] for parent, lag in node.links), values[node.name, t])


@pytest.mark.parametrize("seed", range(60))
def test_every_verb_against_the_unrolled_network(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(exact, "_MOST_TAPE", rng.choice([1, 1000]))
    network, sizes = random_network(rng)
    steps = rng.integers(1, 6 if np.prod(list(sizes.values())) < 9 else 4)
    values, joint = unroll(network, sizes, steps)
    truth, y = network.simulate(steps, rng=rng).states, {name: [] for name in sizes}
    stream, filtered = network.stream(), {name: [] for name in sizes}

    def law(name, t):
        return np.bincount(values[name, t], np.exp(joint - logsumexp(joint)), sizes[name])

    for t in range(steps):
        for name, size in sizes.items():
            kind, soft = rng.integers(4), 5 * rng.random(size) ** rng.choice([1, 100])
            y[name].append([truth[name][t], soft, None, None][kind])
            likelihood = [np.eye(size)[truth[name][t]], soft, *np.ones((2, size))][kind]
            joint = joint + log(likelihood)[values[name, t]]
        stream.update({name: y[name][t] for name in sizes})
        for name in sizes:
            filtered[name].append(law(name, t))
            close(stream.probability[name], law(name, t))

    smoothed, best = network.smooth([y, y])[1], network.most_likely(y)
    drawn = network.sample_posterior(y, 400, rng=0)
    for total in smoothed.log_likelihood, stream.log_likelihood, network.log_likelihood(y):
        assert_allclose(total, logsumexp(joint), atol=1e-12)
    for name, size in sizes.items():
        close(network.filter(y).probability[name], filtered[name])
        close(smoothed.probability[name], [law(name, t) for t in range(steps)])
        assert_allclose(np.eye(size)[drawn[name]].mean(0), smoothed.probability[name], atol=0.12)
    shape = [sizes[name] for name, _ in values]
    found = np.ravel_multi_index([best.states[name][t] for name, t in values], shape)
    assert_allclose([best.log_density, joint[found]], joint.max(), atol=1e-12)
    found = np.ravel_multi_index([drawn[name][:, t] for name, t in values], shape)
    assert (joint[found] > joint.max() - 40).all()

    if any(entry is not None for own in y.values() for entry in own):
        fitted, counts = network.fit(y, max_iterations=1, tolerance=0).model, {}
        for name, t in values:
            node = network.node(name, t)
            own = counts.setdefault(node, (t, np.zeros(node.probabilities.shape)))[1]
            np.add.at(own, entries(node, values, t), np.exp(joint - logsumexp(joint)))
        for node, (t, own) in counts.items():
            seen = own.sum(-1) > 1e-30
            expected = own[seen] / own[seen].sum(-1, keepdims=True)
            assert_allclose(fitted.node(node.name, t).probabilities[seen], expected, atol=1e-12)


@pytest.mark.large
def test_a_state_that_all_but_vanishes_comes_back():
    fixed = DBN(
        [Table("coin", [], [0.5, 0.5])],
        [Table("coin", "coin[-1]", np.eye(2)), Table("toss", "coin", binary([0.1, 0.9]))],
    )
    y = {"toss": np.repeat([0, 1], [1000, 1001])}
    assert_allclose(fixed.smooth(y).probability["coin"], np.tile([0.1, 0.9], (2001, 1)))
    assert_allclose(fixed.log_likelihood(y), 1000 * np.log(0.09) + np.log(0.5))
    assert_allclose(fixed.sample_posterior(y, 500, rng=0)["coin"].mean(), 0.9, atol=0.05)


def test_forecasts_and_simulations():
    y = {"M": [1, 0]}
    ahead, padded = LINKED.forecast([y, y], 2)[1], LINKED.filter(y, steps=4)
    assert list(ahead.observations.probability) == ["M"]
    close(ahead.states.probability["S"], padded.probability["S"][2:])
    drawn = LINKED.simulate(4, series=3000, rng=0)
    assert_allclose(
        drawn.states["M"].mean(0), LINKED.filter({}, steps=4).probability["M"][:, 1], atol=0.03
    )
    assert set(drawn[0].to_frame()["R"]) <= {"no", "yes"}
    assert LINKED.log_likelihood(drawn.observations[:5]).shape == (5,)


@pytest.mark.large
def test_tables_are_learned_from_incomplete_data():
    rng, truth = np.random.default_rng(0), LINKED.simulate(6000, rng=0).states
    y = {name: np.where(rng.random(6000) < 0.4, np.nan, own) for name, own in truth.items()}
    flat = [node.replace(probabilities=node.probabilities * 0 + 0.5) for node in LINKED.transition]
    fit = LINKED.replace(transition=flat).fit(y, "transition", prior=1, restarts=1)
    assert (fit.converged, fit.dof, fit.unused) == (True, 8, ())
    for name in LINKED.variables:
        assert_allclose(
            fit.model.node(name).probabilities, LINKED.node(name).probabilities, atol=0.06
        )
    assert fit.model.node("R", 0).probabilities.tolist() == [0.7, 0.3]
    assert "transition.R[1]" in LINKED.fit({"R": [0, 0, 0]}, "R").unused


def ring(count):
    rng = np.random.default_rng(0)
    names = [f"x{i}" for i in range(count)]
    moves = [
        Table(name, [f"{name}[-1]", f"{names[i - 1]}[-1]"], random_table(rng, 2, 2, 2))
        for i, name in enumerate(names)
    ]
    return DBN([Table(name, [], [0.5, 0.5]) for name in names], moves)


def test_a_wide_network_is_refused_before_memory_is_taken():
    for count in 22, 60:
        network = ring(count)
        tracemalloc.start()
        with pytest.raises(InputError, match=r'too wide.*method="particle"'):
            network.smooth({}, steps=10**6)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 3e6


def in_pyagrum(unrolled, evidence):
    engine = pytest.importorskip("pyagrum").LazyPropagation(unrolled)
    engine.setEvidence(evidence)
    return lambda name: engine.posterior(name).toarray()


@pytest.mark.large
def test_exchange_with_pyagrum(tmp_path):
    gum, network = pytest.importorskip("pyagrum"), ring(12)
    assert network.engine.circuit.size < 4**12 / 50  # far less than a joint transition matrix
    y, unrolled = {"x3": [0, 1, [0.2, 0.5]]}, network.to_pyagrum(3)
    posterior = in_pyagrum(unrolled, {"x3_0": 0, "x3_1": 1, "x3_2": [0.2, 0.5]})
    gum.saveBN(unrolled, str(tmp_path / "ring.bif"))
    (tmp_path / "ring.bif.gz").write_bytes(gzip.compress((tmp_path / "ring.bif").read_bytes()))
    for own in network, DBN.from_pyagrum(unrolled), DBN.read(tmp_path / "ring.bif.gz"):
        assert len(own.initial) == 1
        for name, law in own.smooth(y).probability.items():
            assert_allclose(law, [posterior(f"{name}_{t}") for t in range(3)], atol=1e-6)
    fixed = DBN.from_pyagrum(gum.fastBN("a0->at<-mood[3]->a0;b0->bt"), ["0", "t"])
    assert fixed.node("mood").parents == ("mood[-1]",)
    (tmp_path / "bad.bif").write_text("network {")
    for name, message in ("bad.bif", "not a network"), ("none.bif", "cannot read"):
        with pytest.raises(InputError, match=message):
            DBN.read(tmp_path / name)


@pytest.mark.large
def test_water_equals_pyagrum(shared_data):
    gum, path = pytest.importorskip("pyagrum"), shared_data / "networks" / "water.bif"
    network, ends = DBN.read(path), ["00", "15", "30", "45"]
    truth = network.simulate(4, rng=0).states
    y = {name: truth[name] for name in ("CNON_12", "CKNI_12")}
    given = {f"{name}_{end}": int(y[name][t]) for name in y for t, end in enumerate(ends)}
    for own, theirs in ({}, {}), (y, given):
        posterior = in_pyagrum(gum.loadBN(str(path)), theirs)
        for name, law in network.smooth(own, steps=4).probability.items():
            assert_allclose(law, [posterior(f"{name}_{end}") for end in ends], atol=2e-7)


@pytest.mark.large
def test_a_linear_network_against_the_dense_normal_law():
    network = DBN(
        [[Linear("x", [], [], 2, offset=1)], [Linear("x", "x[-1]", 0.5, 1)]],
        [Linear("z", "x", 2, 0.3, -1), Linear("x", ["x[-2]", "x[-1]"], [-0.3, 1], 0.5)],
    )
    steps, keys = 5, list(itertools.product("zx", range(5)))
    weights, nodes = np.zeros((10, 10)), [network.node(*key) for key in keys]
    for k, node in enumerate(nodes):
        for (parent, lag), weight in zip(node.links, np.atleast_1d(node.weights), strict=True):
            weights[k, keys.index((parent, keys[k][1] - lag))] = weight
    spread = np.linalg.inv(np.eye(10) - weights)
    mean, cov = spread @ [n.offset for n in nodes], spread * [n.variance for n in nodes] @ spread.T
    seen, values, errors = [0, 1, 4, 7], np.array([1, 2, 0, 0.5]), np.diag([0, 0, 0, 0.2])
    gain = cov[:, seen] @ np.linalg.inv(cov[seen][:, seen] + errors)
    y = {"z": [1, 2, None, None, 0], "x": {2: [0.5, 0.2]}}
    result, posterior = network.smooth(y), mean + gain @ (values - mean[seen])
    assert_allclose([*result.mean["z"], *result.mean["x"]], posterior, atol=1e-12)
    assert_allclose(result.variance["x"], (cov - gain @ cov[seen]).diagonal()[steps:])
    density = stats.multivariate_normal(mean[seen], cov[seen][:, seen] + errors).logpdf(values)
    assert_allclose([result.log_likelihood, *network.log_likelihood([y, y])], density)
    assert_allclose(network.most_likely(y).states["x"], posterior[steps:])
    drawn = network.simulate(steps, series=20_000, rng=0).states
    assert_allclose(np.cov(np.hstack([drawn["z"], drawn["x"]]).T), cov, atol=0.3)
    assert isinstance(network.to_linear_gaussian(steps=3), bourn.LinearGaussian)


@pytest.mark.large
@pytest.mark.parametrize("seed", range(12))
def test_particles_approach_the_exact_answers(seed):
    rng = np.random.default_rng(seed)
    network, sizes = random_network(rng)
    truth = network.simulate(6, rng=rng).states
    y = {
        name: [[own[t], 1 + rng.random(sizes[name]), None][t % 3] for t in range(6)]
        for name, own in truth.items()
    }
    for verb in network.filter, network.smooth:
        right, found = verb(y), verb(y, method="particle", rng=0)
        assert_allclose(found.log_likelihood, right.log_likelihood, atol=0.1)
        for name, law in right.probability.items():
            assert_allclose(found.probability[name], law, atol=0.05)


@pytest.mark.large
def test_particles_on_wide_and_mixed_networks():
    wide = ring(60).smooth({"x0": [0, 1, 1]}, method=bourn.nonlinear.Particles(500), rng=0)
    assert wide.probability["x0"].tolist() == [[1, 0], [0, 1], [0, 1]]
    assert wide.effective_size.min() > 50
    moves, y = [[0.9, 0.1], [0.3, 0.7]], [0.1, 1.5, 2.8, np.nan, 0.4]
    mixed = DBN(
        [Table("s", [], [0.5, 0.5])],
        [
            Table("s", "s[-1]", moves),
            Linear("x", "s", [], [0.5, 1], [0, 2]),
            Linear("y", "x", 1, 0.5),
        ],
    )
    same = bourn.HMM([0.5, 0.5], moves, bourn.emissions.Normal([0, 2], [1, 1.5])).smooth(y)
    found = mixed.smooth({"y": y}, method="particle", rng=0)
    assert_allclose(found.probability["s"], same.probability, atol=0.03)
    assert_allclose(found.mean["x"][3], same.probability[3] @ [0, 2], atol=0.06)
    total = mixed.log_likelihood({"y": y}, method="particle", rng=0)
    assert_allclose(total, same.log_likelihood, atol=0.12)  # four standard deviations
    drawn = mixed.sample_posterior({"y": y}, 2000, method="particle", rng=0)
    assert_allclose(drawn["x"].var(0), found.variance["x"], rtol=0.15)
    with pytest.raises(InputError, match='method="particle"'):
        mixed.filter({"y": y})


def test_saving_and_pickling(tmp_path):
    bourn.save(LINKED.stream().update({"M": 1}), tmp_path / "s")
    stream = pickle.loads(pickle.dumps(bourn.load(tmp_path / "s"))).update({"R": "no"})
    close(stream.update({"M": 1}).log_likelihood, np.log(0.0720835875))


def test_impossible_evidence():
    stuck = DBN([Table("a", [], [0.5, 0.5])], [Table("a", "a[-1]", np.eye(2))])
    y = [{"a": [0]}, {"a": [0, None, 1]}]
    assert stuck.log_likelihood(y).tolist() == [np.log(0.5), -np.inf]
    for verb in "filter smooth most_likely sample_posterior forecast fit".split():
        with pytest.raises(InputError, match="impossible at step 2 of series 1"):
            getattr(stuck, verb)(y)


EVEN = np.full((2, 2), 0.5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Table("a", "b", [[0.5, 0.5], [0.5, 0.6]]), r"table of a\[1\] adds up to 1.1"),
        (lambda: Table("a", "b", [0.5, 0.5]), "an axis for each"),
        (lambda: Table("a", [0.5, 0.5], []), "parents of a must be names"),
        (lambda: DBN([], [Table("a", "b", EVEN), Table("b", "a", EVEN)]), "cycle.*a -> b -> a"),
        (lambda: DBN([], [Table("a", "c", EVEN)]), "a has the parent 'c', which is not one"),
        (lambda: DBN([], [Table("a", "a[-1]", EVEN)]), "does not exist at step 0"),
        (lambda: DBN([Table("a", [], [1, 0])], [Table("a", "a[-2]", EVEN)]), "slice 1 of initial"),
        (lambda: DBN([], [Table("a", [], [1]), Table("b", "a", EVEN)]), r"shape \(1, 2\)"),
        (lambda: DBN([], [Table("a", [], [1])] * 2), "two nodes for a"),
        (lambda: DBN([], [Linear("x", [], [], 1), Table("a", "x", EVEN)]), "must be one too"),
        (lambda: DBN([], [Linear("x", [], [1], 1)]), r"weights of x must have shape \(0,\)"),
        (
            lambda: LINKED.filter({"Q": [0]}),
            "y has 'Q', which is not one of the variables: R, S, M",
        ),
        (lambda: LINKED.filter({"R": {3: "maybe"}}), "'maybe' at step 3, not one of no, yes"),
        (lambda: LINKED.filter({"M": [0, 2]}), "M is 2.0 at step 1"),
        (lambda: LINKED.filter({"M": [[1, -1]]}), "not negative"),
        (lambda: LINKED.filter({"M": np.ones((2, 3))}), "2 likelihoods"),
        (lambda: LINKED.filter({"M": [0], "S": [0, 1]}), "M has 1 steps"),
        (lambda: LINKED.filter({}), "give steps="),
        (lambda: LINKED.filter(np.zeros(3)), "give a dict"),
        (lambda: LINKED.filter({"M": [0]}, method="grid"), 'give "exact"'),
        (lambda: LINKED.to_linear_gaussian(), "Linear nodes"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize("states", [[3, 4, 5, 6], [1, 2, 3], [True, False]])
def test_numbers_that_spell_the_names_of_other_states_are_refused(states):
    law = np.arange(1, len(states) + 1) / sum(range(len(states) + 1))
    network = DBN([Table("x", [], law, states=states)], [Table("x", [], law, states=states)])
    chain = bourn.HMM([1], [[1]], bourn.emissions.Categorical([law], symbols=states))
    for verb in (lambda y: network.log_likelihood({"x": y})), chain.log_likelihood:
        for given in states[:1], np.array(states[:1]), [states[0], None]:
            with pytest.raises(InputError, match="give the names as text"):
                verb(given)
        hidden = np.ma.masked_array([str(states[0]), "none"], [False, True])
        assert_allclose(verb(hidden), np.log(law[0]))
    if states[0] is not True:
        assert_allclose(chain.log_likelihood([0, 1]), np.log(law[:2]).sum())
    with pytest.raises(InputError, match="give the names as text"):
        chain.stream().update(states[0])
