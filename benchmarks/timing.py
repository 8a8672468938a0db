"""Time calls against one another, and print the comparison."""

import time
from collections.abc import Callable

import numpy as np

ROUNDS = 9


def race(calls: dict[str, Callable[[], object]], rounds: int = ROUNDS) -> dict[str, float]:
    """Each call's best warm time. They take turns, so a busy moment hits them alike."""
    best = dict.fromkeys(calls, np.inf)
    for call in calls.values():
        call()
    for _ in range(rounds):
        for name, call in calls.items():
            time.sleep(0.2)  # a library's worker threads go on spinning for a while after a call
            until = time.perf_counter() + 0.05
            while (start := time.perf_counter()) < until:
                call()
                best[name] = min(best[name], time.perf_counter() - start)
    return best


def compare(
    work: str,
    steps: int,
    ours: Callable[[], tuple],
    peers: dict[str, Callable[[], tuple]],
    target: float | None = None,
) -> None:
    """Check that all the calls give the same arrays, and print a row for the fastest peer."""
    answers = ours()
    for name, peer in peers.items():
        for mine, theirs in zip(answers, peer(), strict=True):
            scale = np.abs(theirs).max()
            np.testing.assert_allclose(mine, theirs, rtol=1e-6, atol=1e-6 * scale, err_msg=name)
    report(work, race({"bourn": ours, **peers}), 1e9 / steps, target)


def report(work: str, best: dict[str, float], unit: float, target: float | None = None) -> None:
    """Print a row for the fastest peer, with each time multiplied by `unit`."""
    own = best.pop("bourn")
    name = min(best, key=best.get)
    ratio = best[name] / own
    verdict = "" if target is None else f"{target:g}x{' MISSED' * (ratio < target)}"
    times = (f"{t:,.{2 * (t < 10)}f}" for t in (own * unit, best[name] * unit))
    row(work, next(times), name, next(times), f"{ratio:.1f}x", verdict)


def table(*headings: str) -> None:
    print()
    row(*headings)
    print("|" + "---|" * len(headings))


def row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)
