"""Model files."""

import io
import json
import pickle
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import bourn
from bourn import CM, Conditional, Gaussian, motion

START, END = Gaussian([0, 1], np.eye(2)), Gaussian(5, 1)
STEPS = bourn.LinearGaussian([[1, 1], [0, 1]], np.eye(2), [1, 0], 1, START)
LINE = bourn.ContinuousLinear(motion.integrated_ornstein_uhlenbeck(1, 0.5, timescale=4), 1, START)
DAYS = np.arange("2026-01-01", "2026-01-04", dtype="datetime64[D]")
Y = [0.1, np.nan, 2.5]
MODELS = {
    "plain": lambda: STEPS,
    "varying": lambda: STEPS.replace(observation_cov=np.ones((3, 1, 1)), initial="diffuse"),
    "robust": lambda: STEPS.replace(observation_dof=4, observation_offset=[2.0]),
    "continuous": lambda: LINE,
    "any motion": lambda: bourn.ContinuousLinear(motion.linear(-1, 2, offset=[1]), 1, "stationary"),
    "induced": lambda: CM.induced(STEPS, 4, endpoints=[START, Conditional([1, 4], 1)]),
    "induced by dates": lambda: CM.induced(LINE, times=DAYS, endpoints=[START, END]),
    "reversed": lambda: MODELS["induced"]().reversed(),
    "parameters": lambda: CM(0.5, 0.2, 1, Gaussian([0, 0], np.eye(2)), mean=[1, 2, 3], steps=2),
    "half stacked": lambda: CM(0.8, np.full((4, 1, 1), 0.1), 1, initial=END),
    "other half": lambda: CM(np.full((4, 1, 1), 0.8), 0.1, 1, initial=END),
    "waypoints": lambda: bourn.Waypoints(STEPS, [START, END, END], [2, 4], chained=True),
    "bridge": lambda: bourn.Bridge(LINE, [END, Gaussian(-3, 2)], [4, 5], "joint", prior=[1, 3]),
}


@pytest.fixture
def path(tmp_path):
    bourn.save(STEPS, tmp_path / "model.bourn")
    return tmp_path / "model.bourn"


@pytest.mark.parametrize("name", MODELS)
def test_a_model_comes_back_whole(name, path):
    model = MODELS[name]()
    bourn.save(model, path)
    first, loaded = path.read_bytes(), bourn.load(str(path))
    times = [[0, 1, 2]] * (name in ("continuous", "any motion", "bridge"))
    assert type(loaded) is type(model)
    assert_array_equal(loaded.smooth(Y, *times).cov, model.smooth(Y, *times).cov)
    assert_array_equal(loaded.smooth(Y, *times).mean, model.smooth(Y, *times).mean)
    for twin in loaded, pickle.loads(pickle.dumps(model)), model.replace():
        bourn.save(twin, path)
        assert path.read_bytes() == first


def test_no_damage_gives_a_different_model(path):
    good = path.read_bytes()
    damaged = [good[:k] for k in range(0, len(good), 97)]
    damaged += [good[:k] + bytes([good[k] ^ 4]) + good[k + 1 :] for k in range(0, len(good), 7)]
    refusals = []
    for content in damaged:
        path.write_bytes(content)
        try:
            bourn.save(bourn.load(path), path)
            assert path.read_bytes() == good
        except bourn.InputError as error:
            refusals.append(str(error))
    assert len(refusals) > len(damaged) / 2
    assert all("is damaged, or is not a bourn model file" in message for message in refusals)


def rewrite(path, change, **members):
    with zipfile.ZipFile(path) as archive:
        content = {name: archive.read(name) for name in archive.namelist()} | members
    description = json.loads(content["bourn.json"])
    change(description)
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in (content | {"bourn.json": json.dumps(description)}).items():
            archive.writestr(name, data)


def test_a_newer_file_says_to_upgrade(path):
    rewrite(path, lambda description: description.update(version=2))
    with pytest.raises(bourn.InputError, match=r"newer bourn \(format 2.*upgrade"):
        bourn.load(path)


def test_loading_calls_nothing_that_the_file_names_and_unpickles_nothing(path):
    pickled = io.BytesIO()
    np.save(pickled, np.array([print], object), allow_pickle=True)
    rewrite(path, lambda description: None, **{"0.npy": pickled.getvalue()})
    with pytest.raises(bourn.InputError, match="allow_pickle"):
        bourn.load(path)
    rewrite(path, lambda description: description["content"].update(make="builtins.print"))
    with pytest.raises(bourn.InputError, match=r"holds a builtins\.print"):
        bourn.load(path)


def test_a_failed_save_keeps_the_old_file(path, monkeypatch):
    good = path.read_bytes()
    with pytest.raises(bourn.InputError, match=r"save its \.model"):
        bourn.save(bourn.LinearGaussian(1, 1, 1, 1).fit([1, 3, 2, 5, 4]), path)

    def full(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np.lib.format, "write_array", full)
    with pytest.raises(bourn.InputError, match="No space left"):
        bourn.save(LINE, path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [good]
    with pytest.raises(bourn.InputError, match=r"cannot read .*No such file"):
        bourn.load(path.with_name("absent"))
