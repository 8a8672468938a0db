"""`bourn predict -`: fixes on standard input, predictions on standard output."""

import gc
import io
import logging
import sys
from pathlib import Path
from typing import Any, cast

import bourn
from bourn.cli import interrupts
from bourn.cli.output import print_csv
from bourn.core import progress


def follow(model: Path, ahead: str | None, reading: dict[str, Any]) -> None:
    tracker, header = bourn.tracks.Tracker(model, ahead=ahead, **reading), True
    gc.enable()  # this may run for months
    progress.watchers.clear()

    def count() -> None:
        counts = ", ".join(f"{count:,} {kind}" for kind, count in tracker.counts.items())
        logging.getLogger("bourn").info("Fixes: %s", counts or "none")

    interrupts.farewells.append(count)
    try:
        for table in tracker.follow(cast(io.BufferedReader, sys.stdin.buffer)):
            if not print_csv(table, header=header):
                break
            header = False
    finally:
        count()
