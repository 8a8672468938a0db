"""The Python examples in the manual run, print what they say, and draw its pictures."""

import os
import re
import shutil
from pathlib import Path

import matplotlib
import pytest
from matplotlib import pyplot

ROOT = Path(__file__).parents[1]
PAGES = [
    page
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md"))
    if "```python" in page.read_text()
]


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_examples(page, capsys, monkeypatch, tmp_path):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    code = "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
    exec(compile(code, page.name, "exec"), {})
    promised = re.findall(r"^print\(.*  # (.*)$", code, re.MULTILINE)
    assert promised
    assert capsys.readouterr().out.splitlines() == promised
    pyplot.close("all")
    for name in re.findall(r"!\[.*\]\(pictures/(.*)\)", page.read_text()):
        assert (tmp_path / name).exists() or name == "report.png"  # which is a screenshot
        if os.environ.get("BOURN_REDRAW") and (tmp_path / name).exists():
            shutil.copy(tmp_path / name, ROOT / "docs" / "pictures")
        assert (ROOT / "docs" / "pictures" / name).exists()
