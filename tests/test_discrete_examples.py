"""The examples of discrete models run, and find what they set out to."""

import runpy
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose


def main(name):
    return runpy.run_path(str(Path(__file__).parents[1] / "examples" / f"{name}.py"))["main"]


def test_umbrella():
    first, second = main("umbrella")()
    assert_allclose(first, 0.3 + 0.4 * 0.8673388896)
    assert second < first


def test_robot():
    errors, right = main("robot")()
    assert errors["filter"] < 0.7 * errors["fixes"]
    assert right["filter"] > right["gauge"] + 0.2


def test_blood_sugar():
    learned, true = main("blood_sugar")()
    assert learned > true - 0.02


def test_a_simulated_animal():
    lengths, concentrations = main("animal")()
    assert_allclose([*lengths, *concentrations], [24, 240, 0.4, 8], rtol=0.2)


def test_bats(shared_data):
    lengths, concentrations = main("animal")(shared_data / "raw")
    assert lengths[1] > 1.5 * lengths[0]
    assert concentrations[1] > 2 * concentrations[0]


def test_simulated_words(tmp_path):
    rng = np.random.default_rng(0)
    sounds, digits = rng.normal(size=(10, 4, 2)), np.arange(200) % 10
    words = [np.repeat(sounds[digit], rng.integers(8, 14, 4), axis=0) for digit in digits]
    features = rng.normal(np.concatenate(words), 0.2)
    lengths, is_test = list(map(len, words)), np.arange(200) < 30
    np.savez(
        tmp_path / "fsdd-mfcc.npz",
        features=features,
        lengths=lengths,
        digit=digits,
        is_test=is_test,
    )
    assert main("digits")(tmp_path) > 0.9


def test_spoken_digits(shared_data):
    assert main("digits")(shared_data / "speech") >= 0.98
