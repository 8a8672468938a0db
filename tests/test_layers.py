"""A package imports only from those above it in the table for contributors."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
ORDER = re.findall(
    r"^\| `(\w+)` \|", (ROOT / "docs/kernels.md").read_text().split("\n## ")[0], re.M
)


def test_imports_run_one_way():
    package = ROOT / "src" / "bourn"
    folders = {path.parent.name for path in package.glob("*/__init__.py")}
    assert folders == set(ORDER) - {"saving"}
    for folder in folders:
        for path in (package / folder).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text())):
                if isinstance(node, ast.ImportFrom | ast.Import):
                    for name in re.findall(r"bourn(?:\.| import )(\w+)", ast.unparse(node)):
                        assert ORDER.index(name) <= ORDER.index(folder), (path, name)
