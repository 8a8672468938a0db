"""Run a command in this checkout's own environment, which is set up the first time.

python3 run.py bourn --help
python3 run.py pytest
python3 run.py python -m benchmarks
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
HOME = ROOT / ".venv"
BIN = HOME / ("Scripts" if os.name == "nt" else "bin")


def install(extra: str) -> None:
    """Install bourn and that extra at the locked versions, unless that has been done."""
    lock = ROOT / "requirements.lock"
    wanted = hashlib.sha256(lock.read_bytes() + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    stamp = HOME / f"installed{extra}-{wanted[:12]}"
    if stamp.exists():
        return
    print(f"Installing bourn{extra} into {HOME}", file=sys.stderr)
    if not any(BIN.glob("pip*")):
        venv.create(HOME, with_pip=True, symlinks=os.name != "nt")
    pip = [BIN / "python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    if subprocess.call([*pip, "-c", lock, "-e", f"{ROOT}{extra}"], stdout=sys.stderr):
        sys.exit("The installation failed; pip's reason is above.")
    stamp.touch()


def main(command: list[str]) -> int:
    if not command:
        sys.exit(__doc__)
    if sys.version_info < (3, 11):  # noqa: UP036  (this script is what tells an old Python so)
        sys.exit("bourn needs Python 3.11 or later.")
    benchmarking = any("benchmarks" in word for word in command[1:3]) and command[0] == "python"
    install("" if command[0] == "bourn" else "[bench]" if benchmarking else "[dev]")
    path = os.pathsep.join([str(BIN), os.environ.get("PATH", "")])
    return subprocess.call([BIN / command[0], *command[1:]], env=os.environ | {"PATH": path})


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
