"""The kernels' one source also runs as NumPy, and compiles for other processors."""

import platform

import pytest

ONE_PROCESS = "-m", "pytest", "-q", "-n0", "-p", "no:cacheprovider"


def test_the_same_source_runs_with_the_jit_off(python):
    files = "hard_cases", "gaussian_properties", "continuous", "bridge", "cm", "robust"
    files += "cm_theory", "cm_verbs", "gradient", "stream", "nonlinear", "switching"
    files += "hmm", "reciprocal", "networks"
    paths = [f"tests/test_{name}.py" for name in files]
    assert " passed" in python(*ONE_PROCESS, *paths, "-m", "not large", NUMBA_DISABLE_JIT=1)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names an x86 processor")
def test_the_primitives_hold_with_narrow_vectors(python):
    narrow = {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": "+sse2"}
    assert "3 passed" in python(*ONE_PROCESS, "tests/test_primitives.py", **narrow)
