"""Fit a curve and its noise together.

The noise is judged from the curve's tangent, and the curve is fitted under the most probable
noise, in turn, until the tangent holds still. The error bars then average over the noises that
the data allow: with the best one alone, they are too narrow on a short record.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.curves import choice
from bourn.curves.averaging import average
from bourn.curves.base import Noise, White
from bourn.curves.covariances import Covariances
from bourn.curves.differences import length
from bourn.curves.family import Family
from bourn.curves.law import Law
from bourn.curves.points import Points
from bourn.curves.restricted import Design, Restricted
from bourn.curves.search import Peak, climb, explore
from bourn.curves.settings import Settings
from bourn.curves.solver import Solution, Solver, Tangent

ROUGH, FINE = 0.01, 1e-7  # tolerances of the solver, in standard errors
_HOPELESS, _UNLIKELY = 20.0, 7.0  # log odds by which a candidate is dropped: at once, and at last
_EXACT = 2.0**-48  # residuals that are this small beside the data are only rounding


class Estimate(NamedTuple):
    solution: Solution
    law: Law
    noise: Noise
    gain: float  # the factor on the points' own variances
    nodes: list[tuple[Noise, Settings]]  # those of the law, in order
    chances: dict[str, float]  # of the candidates, if the noise was chosen
    is_settled: bool = True  # whether the search for the noise converged

    @classmethod
    def of_one(
        cls, solution: Solution, noise: Noise, root: Array, dof: float = math.inf, gain: float = 1.0
    ) -> "Estimate":
        law = Law(np.ones(1), np.zeros((1, len(root))), root[None], dof)
        settings = noise.settings._replace(gain=np.array([gain]))
        return cls(solution, law, noise, gain, [(noise, settings)], {})


class Candidate(NamedTuple):
    family: Family
    odds: float  # the logarithm of its prior odds
    peak: Peak | None = None
    evidence: float = 0.0  # roughly, from the peak alone; with the odds


def solve_under(
    solver: Solver, covariances: Covariances, settings: Settings, start: Tangent, tolerance: float
) -> Solution:
    whiten = covariances.whitener(settings)
    solution = solver.solve(lambda columns: whiten(columns)[0], start, tolerance)
    solver.require_separate(solution)
    return solution


def with_known(solver: Solver, start: Tangent, noise: Noise, points: Points) -> Estimate:
    covariances, settings = Covariances(noise, points), noise.settings
    whole = noise.approximates and Covariances(noise.approximates, points)
    if whole:  # what the basis leaves out is weighed as white noise, and not as silence
        lost = whole.variances(whole.noise.settings, points) - covariances.variances(
            settings, points
        )
        settings = settings._replace(white=settings.white + max(lost.mean(), 0.0))
    solution = solve_under(solver, covariances, settings, start, FINE)
    root = solution.root
    if whole:
        # A basis's whitener is a symmetric matrix over `sd`, which gives its transpose too.
        whiten, sd = (
            covariances.whitener(settings),
            np.sqrt(covariances.diagonal(settings))[:, None],
        )
        whitened = whiten(solution.tangent.columns[:, :-1] @ root)[0]
        root = root @ sandwich(whole, whiten(whitened * sd)[0] / sd)
    noise = noise.approximates or noise
    return Estimate.of_one(solution, noise, root)


def sandwich(covariances: Covariances, gains: Array) -> Array:
    """A square root of the covariance of ``gains' noise``."""
    meat = gains.T @ covariances.multiply(covariances.noise.settings, gains)
    variances, axes = np.linalg.eigh(meat)
    return np.asarray(axes * np.sqrt(variances.clip(0)))


def with_unknown(
    solver: Solver, start: Tangent, noise: Noise | None, points: Points, relative: bool
) -> Estimate:
    n, own = len(start.params), points.variances
    if len(points) <= n:
        raise InputError(
            f"{len(points)} points leave nothing to estimate the noise from, with {n} parameters; "
            "give more, or state the noise"
        )
    weighted = own is not None and bool(own.all())
    plain = Covariances(White(), points if weighted else replace(points, variances=None))
    unit = White(0.0 if weighted else 1.0).settings
    is_white = noise is not None and not noise.parts and (own is None or (weighted and relative))
    solution = solve_under(solver, plain, unit, start, FINE if is_white else ROUGH)
    is_exact = not is_white and length(solution.tangent.columns[:, -1]) <= _EXACT * length(solver.y)
    if is_exact and noise is not None and noise.parts:
        raise InputError(f"the model fits the data exactly, so {noise!r} cannot be estimated")
    if is_exact and weighted and not relative:
        return Estimate.of_one(solution, White(0.0), solution.root)
    if is_white or is_exact:
        sd = solution.misfit / math.sqrt(dof := len(points) - n)
        found, gain = (White(0.0), sd * sd) if weighted else (White(sd * sd), 0.0)
        return Estimate.of_one(solution, found, solution.root * sd, dof, gain)

    def candidates(noises: list[tuple[Noise, float]]) -> list[Candidate]:
        residuals = solution.tangent.columns[:, -1]
        return [Candidate(Family(each, points, residuals, relative), odds) for each, odds in noises]

    listed = choice.simple(points, n, relative) if noise is None else [(noise, 0.0)]
    field = candidates(listed)
    _require_visible(field[0].family, solution.tangent)
    solution, field, design, still = _settle(solver, solution, field)
    for group in choice.rich(points) if len(listed) > 2 else ():
        whiten = field[0].family.covariances.whitener(_at_peak(field[0]))
        if not choice.is_suspect(whiten(solution.tangent.columns[:, -1:])[0][:, 0]):
            break
        solution, field, design, still = _settle(solver, solution, field + candidates(group))
    estimate = _conclude(solver, solution, field, design)
    chances = estimate.chances if noise is None else {}
    return estimate._replace(chances=chances, is_settled=estimate.is_settled and still)


def _require_visible(family: Family, tangent: Tangent) -> None:
    for i, loads in family.covariances.loads.items():
        if "scale" in family.noise.parts[i].unknown:
            Q = np.linalg.qr(tangent.columns[:, :-1])[0]
            if length((loads - Q @ (Q.T @ loads)).ravel()) <= 1e-7 * length(loads.ravel()):
                raise InputError(
                    "the data cannot separate the basis from the model, which can take any of its "
                    "shapes, so its scale cannot be estimated; give cov and scale"
                )


def _at_peak(candidate: Candidate) -> Settings:
    assert candidate.peak is not None
    return candidate.family.settings(candidate.peak.u[None])


def _settle(
    solver: Solver, solution: Solution, field: list[Candidate]
) -> tuple[Solution, list[Candidate], Design, bool]:
    """Returns the candidates best first, the tangent that judged them, and if it held still."""
    for _ in range(12):
        before, design = solution.tangent, Design.of(solution.tangent.columns)
        field = sorted((_climbed(each, design) for each in field), key=lambda each: -each.evidence)
        if len(field) > 1:
            field = [c for c in field if c.peak and c.family.is_plausible(c.peak.u)] or field
        field = [each for each in field if each.evidence > field[0].evidence - _HOPELESS]
        solution = solve_under(
            solver, field[0].family.covariances, _at_peak(field[0]), before, ROUGH
        )
        moved = length(solution.R[:-1, :-1] @ (solution.tangent.params - before.params))
        if moved * math.sqrt(len(design.Q)) <= 0.1 * solution.misfit or all(
            length(old - new) <= 1e-9 * length(new)
            for old, new in zip(before.columns.T[:-1], solution.tangent.columns.T, strict=False)
        ):
            return solution, field, design, True
    return solution, field, design, False


def _climbed(candidate: Candidate, design: Design) -> Candidate:
    objective, old = Restricted(candidate.family, design), candidate.peak
    peak = explore(objective) if old is None else climb(objective, old.u, near=old)
    bends = np.linalg.eigvalsh(peak.precision)
    evidence = candidate.odds + peak.height + float(np.log(2 * math.pi / bends).sum()) / 2
    return candidate._replace(peak=peak, evidence=evidence)


def _conclude(
    solver: Solver, solution: Solution, field: list[Candidate], design: Design
) -> Estimate:
    """Either white noise is chosen, or the correlated candidates share the result by their odds."""
    plausible = [each for each in field if each.evidence > field[0].evidence - _UNLIKELY]
    posteriors = [average(Restricted(c.family, design), c.peak) for c in plausible if c.peak]
    evidence = np.array([p.evidence + c.odds for p, c in zip(posteriors, plausible, strict=True)])
    shares = np.exp(evidence - evidence.max())
    shares /= shares.sum()
    chances = {repr(plausible[i].family.noise): float(shares[i]) for i in np.argsort(-shares)}
    correlated = np.array([bool(each.family.noise.parts) for each in plausible])
    shares *= correlated if shares @ correlated > 0.5 else ~correlated
    objective, peak = posteriors[shares.argmax()][:2]
    family, top = objective.family, objective(peak.u[None])
    settings = family.settings(top.u)
    solution = solve_under(solver, family.covariances, settings, solution.tangent, 100 * FINE)
    scale = solution.misfit**2 / objective.dof if family.is_scaled else 1.0
    settings = settings.scaled(np.array([scale]))

    # The nodes were judged on an earlier tangent, so they are carried over to the last one.
    (step,), (root,) = objective.regressions(top)
    carry = solution.root * np.sign(solution.R.diagonal()[:-1]) * math.sqrt(scale)
    carry = carry @ np.linalg.inv(root * np.sign(root.diagonal()))
    kept = [(p, share / shares.sum()) for p, share in zip(posteriors, shares, strict=True) if share]
    fits = [p.objective.regressions(p.nodes) for p, _ in kept]
    steps, roots = map(np.concatenate, zip(*fits, strict=True))
    weights = np.concatenate([p.weights * share for p, share in kept])
    dof = objective.dof if family.is_scaled else math.inf
    return Estimate(
        solution,
        Law(weights, (steps - step) @ carry.T, carry @ roots, dof),
        family.noise.filled(settings, family.points),
        float(settings.gain[0]),
        [(p.objective.family.noise, p.objective.settings(p.nodes)) for p, _ in kept],
        chances,
        peak.converged,
    )
