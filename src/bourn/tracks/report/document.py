"""Put the data, the styles and the scripts into one file."""

import base64
import gzip
import hashlib
import json
import string
from importlib import resources
from typing import Any

import polars as pl

_SCRIPTS = "text projection graticule layers map table charts panel main".split()


def render(title: str, data: dict[str, Any]) -> str:
    """The page. No text of the user's is in its markup: `data` travels as gzipped JSON."""
    from plotly.offline import get_plotlyjs  # type: ignore[import-untyped]

    plotly, script = get_plotlyjs(), "\n".join(_read(f"{name}.js") for name in _SCRIPTS)
    text = json.dumps(data, default=pl.Series.to_list, separators=(",", ":"), allow_nan=False)
    return string.Template(_read("page.html")).substitute(
        title=title,
        hashes=" ".join(
            f"'sha256-{_base64(hashlib.sha256(code.encode()).digest())}'"
            for code in (plotly, script)
        ),
        style=_read("page.css"),
        data=_base64(gzip.compress(text.encode(), 3, mtime=0)),
        plotly=plotly,
        script=script,
    )


def _read(name: str) -> str:
    return (resources.files(__package__) / "web" / name).read_text(encoding="utf-8")


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
