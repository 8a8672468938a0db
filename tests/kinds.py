"""Random models of every awkward kind, and data that are possible under them."""

import numpy as np

import bourn

N, M, STEPS = 3, 2, 7


def dyadic(rng, *shape):
    """Numbers with few bits, so that products are exact and a singular matrix is truly singular."""
    return rng.integers(-12, 13, shape) / 8


def covariance(rng, size, rank=None, *stack):
    root = dyadic(rng, *stack, size, size if rank is None else rank)
    return root @ root.mT + (np.eye(size) / 16 if rank is None else 0)


def ordinary(rng):
    return {
        "F": dyadic(rng, N, N) / 2,
        "Q": covariance(rng, N),
        "H": dyadic(rng, M, N),
        "R": covariance(rng, M),
        "m0": dyadic(rng, N),
        "P0": covariance(rng, N),
    }


DIFFUSE = {"m0": None, "P0": None}
NO_Q, NO_R = {"Q": np.zeros((N, N))}, {"R": np.zeros((M, M))}
KINDS = {
    "ordinary": lambda rng: {},
    "time-varying": lambda rng: {
        "F": dyadic(rng, STEPS - 1, N, N),
        "Q": covariance(rng, N, 2, STEPS - 1),
        "H": dyadic(rng, STEPS, M, N),
        "R": covariance(rng, M, None, STEPS),
        "shift": dyadic(rng, STEPS - 1, N),
        "bias": dyadic(rng, STEPS, M),
    },
    "offsets": lambda rng: {"shift": dyadic(rng, N), "bias": dyadic(rng, M)},
    "wide prior": lambda rng: {"P0": np.eye(N) * 10.0 ** rng.integers(4, 17)},
    "known start": lambda rng: {"P0": np.zeros((N, N)), "Q": covariance(rng, N, 1)},
    "singular prior": lambda rng: {"P0": covariance(rng, N, 1), "Q": covariance(rng, N, 1)},
    "singular F": lambda rng: {
        "F": dyadic(rng, N, 1) @ dyadic(rng, 1, N),
        "Q": covariance(rng, N, 1),
    },
    "no process noise": lambda rng: NO_Q,
    "decaying mode": lambda rng: (
        NO_Q | {"F": np.triu(dyadic(rng, N, N), 1) + np.diag([1, 0.5, 2**-9])}
    ),
    "tiny process noise": lambda rng: {
        "Q": covariance(rng, N) * 2.0**-40,
        "F": dyadic(rng, N, N) * 2,
    },
    "precise sensor": lambda rng: {"R": covariance(rng, M) * 2.0 ** -rng.integers(10, 44)},
    "nearly collinear sensors": lambda rng: {
        "H": dyadic(rng, 1, N) + dyadic(rng, M, N) * 2.0**-22,
        "R": np.eye(M) * 2.0**-44,
    },
    "exact sensors": lambda rng: NO_R,
    "one exact combination": lambda rng: {"R": covariance(rng, M, 1)},
    "duplicate exact sensors": lambda rng: NO_R | {"H": np.array([[1], [3]]) * dyadic(rng, 1, N)},
    "no noise at all": lambda rng: NO_Q | NO_R,
    "exact sensors, singular Q": lambda rng: NO_R | {"Q": covariance(rng, N, 1)},
    "diffuse": lambda rng: DIFFUSE,
    "diffuse, exact sensors": lambda rng: DIFFUSE | NO_R,
    "diffuse, no noise at all": lambda rng: DIFFUSE | NO_Q | NO_R,
    "diffuse, singular F": lambda rng: DIFFUSE | {"F": dyadic(rng, N, 1) @ dyadic(rng, 1, N)},
    "diffuse, never identified": lambda rng: (
        DIFFUSE | {"F": np.eye(N), "H": np.array([[1, 0, 0], [1, 1, 1]]) * (dyadic(rng, 1, N) + 2)}
    ),
}


def draw(rng, spec):
    """Observations that are exactly possible, with gaps."""

    def noise(cov):
        return cov @ dyadic(rng, len(cov)) / 2.0 ** np.round(np.log2(abs(cov).max() or 1) / 2)

    def at(name, k, ndim):
        value = np.asarray(spec.get(name, 0.0))
        return value[k] if value.ndim > ndim else value

    P0 = spec["P0"]
    x = dyadic(rng, N) if P0 is None else spec["m0"] + noise(P0 if P0.max() < 100 else np.eye(N))
    y = np.empty((STEPS, M))
    for k in range(STEPS):
        if k:
            x = at("F", k - 1, 2) @ x + at("shift", k - 1, 1) + noise(at("Q", k - 1, 2))
        y[k] = at("H", k, 2) @ x + at("bias", k, 1) + noise(at("R", k, 2))
    y[rng.random(y.shape) < 0.3] = np.nan
    return y


def model(F, Q, H, R, m0, P0, shift=None, bias=None):
    initial = "diffuse" if P0 is None else bourn.Gaussian(m0, P0)
    return bourn.LinearGaussian(
        F, Q, H, R, initial, transition_offset=shift, observation_offset=bias
    )


def case(kind, seed):
    """The matrices, as `oracle.joint` takes them, and some data."""
    rng = np.random.default_rng([seed, list(KINDS).index(kind)])
    spec = ordinary(rng) | KINDS[kind](rng)
    return spec, draw(rng, spec)
