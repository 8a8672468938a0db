"""The `bourn` command. It parses, calls `bourn.tracks` and prints."""

import gc
import sys

from bourn.cli import bars, interrupts
from bourn.cli.commands import app
from bourn.core.errors import InputError


def main() -> None:
    gc.disable()  # importing and compiling make many objects to search, and little garbage
    bars.install()
    interrupts.watch()
    try:
        app(prog_name="bourn")
    except InputError as error:
        sys.exit(f"bourn: {error}")
    except MemoryError:
        sys.exit("bourn: out of memory; give it fewer tracks at a time")
    finally:
        bars.display.clear()
        gc.freeze()  # or Python searches them all as it exits
