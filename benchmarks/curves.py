"""Curve fitting: speed beside celerite2 and SciPy, memory, NIST's problems, and coverage.

``python -m benchmarks.curves speed`` runs one part; the others are million, accuracy and coverage.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
from scipy import optimize

import bourn
from benchmarks.timing import race, report, row, table
from bourn.noise import Matern, Oscillator, White
from tests import nist, noisy_curves

DATA = Path(__file__).parents[2] / "shared" / "data"
TRUTH, START = np.array([5.0, 3.0, 1.0]), np.array([3.0, 1.0, 0.0])
MILLION = """
import pathlib, time, bourn
from benchmarks.curves import *
for count in 3000, {count}:
    t, y = record(count)
    began = time.perf_counter()
    bourn.fit_curve(decay, t, y, START, noise={noise}).interval()
status = pathlib.Path("/proc/self/status").read_text().split()
print(time.perf_counter() - began, status[status.index("VmHWM:") + 1])
"""


def decay(t, size, rate, floor):
    return size * np.exp(-rate * t) + floor


def record(count, seed=0):
    """Uneven times, about ten to each length of the noise."""
    rng = np.random.default_rng(seed)
    t = np.sort(rng.uniform(0, 1, count))
    return t, decay(t, *TRUTH) + Matern(1.5, 0.04, 10 / count, 0.01).simulate(t, rng=rng)


def matern_term(variance, length):
    from celerite2 import terms

    return terms.Matern32Term(sigma=variance**0.5, rho=length, eps=1e-5 / length)


def likelihoods():
    from celerite2 import GaussianProcess, terms

    table("Likelihood", "bourn, ns a point", "Peer", "Its ns a point", "Ratio", "Target")
    for count in 100, 1000, 10_000, 100_000, 1_000_000:
        rng = np.random.default_rng(count)
        t = np.cumsum(rng.exponential(0.2, count))
        cases = [("Matern 3/2", Matern(1.5, 1, 2, 0.1), matern_term(1, 2))]
        if count == 100_000:
            cases += [
                ("Matern 1/2", Matern(0.5, 1, 2, 0.1), terms.RealTerm(a=1, c=0.5)),
                ("oscillator", Oscillator(2, 3, 1, 0.1), terms.SHOTerm(sigma=1, rho=2, Q=3)),
                ("Matern 3/2, slow", Matern(1.5, 1, 4000, 0.1), matern_term(1, 4000)),
            ]
        for name, noise, term in cases:
            y, process = noise.simulate(t, rng=rng), GaussianProcess(term)

            def ours(noise=noise, t=t, y=y):
                return noise.log_likelihood(t, y)

            def peer(process=process, t=t, y=y):
                process.compute(t, diag=0.1, check_sorted=False)
                return process.log_likelihood(y)

            np.testing.assert_allclose(ours(), peer(), rtol=1e-5)
            best = race({"bourn": ours, "celerite2": peer}, rounds=4)
            report(f"{name}, {count:,} points", best, 1e9 / count, 2)


def with_celerite(t, y, length, joint):
    """Maximum likelihood from a good guess at the noise, with plug-in errors and no averaging.

    Either one search moves all six parameters, or the curve and the noise take turns.
    """
    from celerite2 import GaussianProcess, driver

    def process(logs):
        variance, scale, white = np.exp(logs)
        found = GaussianProcess(matern_term(variance, scale))
        found.compute(t, diag=white, check_sorted=False, quiet=True)
        return found

    def whitened(gp, params):
        r = (y - decay(t, *params))[:, None]
        return driver.solve_lower(t, gp._c, gp._U, gp._W, r, r)[:, 0] / np.sqrt(gp._d)

    def refit(logs, params):
        gp = process(logs)
        return optimize.leastsq(lambda p: whitened(gp, p), params, full_output=True)[:2]

    def search(cost, start):
        return optimize.minimize(lambda x: cost(x) / len(t), start, method="L-BFGS-B").x

    params = optimize.curve_fit(decay, t, y, START)[0]
    half = np.var(y - decay(t, *params)) / 2
    logs = np.log([half, 2 * length, half])
    if joint:
        found = search(
            lambda x: -process(x[3:]).log_likelihood(y - decay(t, *x[:3])), [*params, *logs]
        )
        return refit(found[3:], found[:3])
    for _ in range(2):
        residuals = y - decay(t, *params)
        logs = search(lambda x, r=residuals: -process(x).log_likelihood(r), logs)
        params, cov = refit(logs, params)
    return params, cov


def fits():
    table("Whole fit", "bourn, ms", "Fastest peer", "Its ms", "Ratio", "Target")
    for count in 200, 2000, 20_000, 200_000:
        t, y = record(count)

        def ours(t=t, y=y):
            return bourn.fit_curve(decay, t, y, START, noise=Matern(1.5))

        peers = {
            f"celerite2, {name}": lambda t=t, y=y, j=joint: with_celerite(t, y, 10 / len(t), j)
            for name, joint in (("jointly", True), ("in turns", False))
        }
        fit = ours()
        for peer in peers.values():  # they maximise different likelihoods, so they agree this far
            assert (abs(peer()[0] - fit.params) < 0.25 * fit.stderr).all()
        report(f"Matern 3/2, {count:,} points", race({"bourn": ours, **peers}, rounds=3), 1e3, 3)
    for count in 200, 200_000:
        t, y = record(count)
        calls = {
            "bourn": lambda t=t, y=y: bourn.fit_curve(decay, t, y, START, noise=White()).params,
            "curve_fit": lambda t=t, y=y: optimize.curve_fit(decay, t, y, START)[0],
        }
        np.testing.assert_allclose(*(call() for call in calls.values()), rtol=1e-5)
        report(f"white, {count:,} points", race(calls, rounds=3), 1e3)


def speed():
    likelihoods()
    fits()


def million():
    table("Fit and intervals", "Points", "Seconds", "Microseconds a point", "Peak MB")
    for name, noise in ("Matern 3/2 estimated", "Matern(1.5)"), ("noise chosen", "None"):
        for count in 10_000, 100_000, 1_000_000:
            command = [sys.executable, "-c", MILLION.format(count=count, noise=noise)]
            if count == 10_000:  # so that no compiler is in the memory
                subprocess.run(command, check=True, capture_output=True)
            done = subprocess.run(command, check=True, capture_output=True)
            seconds, peak = map(float, done.stdout.split())
            cells = f"{seconds:.2f}", f"{1e6 * seconds / count:.2f}", f"{peak * 1.024e-3:.0f}"
            row(name, f"{count:,}", *cells)


def accuracy():
    if not DATA.is_dir():
        return
    table("NIST problem, worse start", "Digits of the parameters", "Of the standard errors")
    for name, model in nist.MODELS.items():
        problem = nist.read(DATA, name)
        found = [bourn.fit_curve(model, *problem[:2], s, noise=White()) for s in problem.starts]
        params = min(nist.digits(fit.params, problem.params) for fit in found)
        stderr = min(nist.digits(fit.stderr, problem.stderr) for fit in found)
        row(name, f"{params:.1f}", f"{stderr:.1f}")


def coverage(*names, draws=2000):
    """Seeds from 0 are for this table alone."""
    table("Noise", "The fit is told", "Coverage of level, slope, wave", "Widths over known")
    harder = {
        "slow": (Matern(1.5, 1, 0.5, 0.25), Matern(1.5)),
        "faint": (Matern(0.5, 0.15, 0.1, 1), Matern(0.5)),
        "white": (White(1), White()),
    }
    for name, (true, form) in (noisy_curves.NOISES | harder).items():
        if names and name not in names:
            continue
        for told, noise in ("its form", form), ("nothing", None), ("that it is white", White()):
            held, widths = noisy_curves.coverage(true, noise, range(draws))
            row(
                name, told, " ".join(f"{h:.3f}" for h in held), " ".join(f"{w:.2f}" for w in widths)
            )


def run():
    speed()
    million()
    accuracy()
    coverage()


if __name__ == "__main__":
    {f.__name__: f for f in (speed, million, accuracy, coverage)}[sys.argv[1]](*sys.argv[2:])
