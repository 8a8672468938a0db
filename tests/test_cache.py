"""The disk cache, on a copy of the package that has two small kernels added."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import bourn

CALLEE = """
from bourn.core.jit import kernel

@kernel
def constant():
    return 100
"""
CALLER = """
from bourn.core.jit import entry
from bourn.callee import constant

@entry
def size(values):
    return constant() + len(values)
"""
SCRIPT = """
from bourn.caller import size
print(size((0,) * {}), "cached" if size.stats.cache_hits else "compiled")
"""


@pytest.fixture
def package(tmp_path):
    copy = tmp_path / "site" / "bourn"
    shutil.copytree(Path(bourn.__file__).parent, copy, ignore=shutil.ignore_patterns("__pycache__"))
    (copy / "callee.py").write_text(CALLEE)
    (copy / "caller.py").write_text(CALLER)
    return copy


@pytest.fixture
def call(python, package, tmp_path):
    def run(length=1, before="", cache=tmp_path / "cache"):
        script = before + SCRIPT.format(length)
        return python("-B", "-c", script, cwd=package.parent, BOURN_CACHE_DIR=cache).strip()

    return run


def test_an_edit_to_a_callee_or_an_upgrade_is_never_missed(call, package):
    assert [call(), call()] == ["101 compiled", "101 cached"]
    (package / "callee.py").write_text(CALLEE.replace("100", "200"))
    assert [call(), call()] == ["201 compiled", "201 cached"]
    assert call(before="import numba; numba.__version__ += '.1'") == "201 compiled"


def test_processes_that_start_cold_together_each_get_their_own_code(call):
    lengths = [1, 2, 3, 1, 2, 3]
    with ThreadPoolExecutor(len(lengths)) as pool:
        assert [said.split()[0] for said in pool.map(call, lengths)] == ["101", "102", "103"] * 2
        assert list(pool.map(call, lengths[:3])) == ["101 cached", "102 cached", "103 cached"]


def test_a_kernel_outside_the_package_is_never_served_stale(python, tmp_path):
    source = "from bourn.core.jit import entry\n@entry\ndef f():\n    return {}\nprint(f())"
    for script in ("{}", "exec({!r}, {{}})"):
        for value in "12":
            code = script.format(source.format(value))
            assert python("-c", code, BOURN_CACHE_DIR=tmp_path).strip() == value


def test_a_damaged_file_is_compiled_again(call, tmp_path):
    call()
    (stored,) = (tmp_path / "cache").rglob("*size*")
    stored.write_bytes(stored.read_bytes()[:-100])
    assert [call(), call()] == ["101 compiled", "101 cached"]


def test_it_runs_with_nowhere_to_write_and_never_writes_into_the_install(call, package, tmp_path):
    installed = sorted(package.rglob("*"))
    (tmp_path / "file").touch()  # not even root can make a folder inside a file
    assert call(cache=tmp_path / "file") == "101 compiled"
    assert call() == "101 compiled"
    assert sorted(package.rglob("*")) == installed
