"""Model files: a ZIP archive of a JSON description and NumPy arrays. See docs/live.md.

The description names public constructors and their arguments. Loading calls only those in
`_MAKERS`, so it runs no code from the file, and what it builds is checked like any other input.
"""

import io
import json
import os
import pkgutil
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

import bourn
from bourn import motion
from bourn.core import labels
from bourn.core.arrays import Array
from bourn.core.clock import stamps
from bourn.core.errors import InputError
from bourn.core.files import replacing

VERSION = 1
_DESCRIPTION = "bourn.json"
_MAKERS = {
    **{f"motion.{name}": f"gaussian.motion:{name}" for name in motion.__all__ if name != "Motion"},
    **{
        f"nonlinear.{name}": f"nonlinear.parts:{name}"
        for name in ("Bearing", "CoordinatedTurn", "RangeBearing")
    },
    "ARField": "fields.separable:ARField",
    "Bridge": "cm.bridge:Bridge",
    "CM": "cm.model:CM",
    "CM.converted": "cm.model:converted",
    "CM.induced": "cm.model:CM.induced",
    "Conditional": "core.gaussian:Conditional",
    "ContinuousLinear": "gaussian.continuous:ContinuousLinear",
    "DBN": "networks.dbn:DBN",
    "DBN.stream": "networks.stream:resume",
    "Gaussian": "core.gaussian:Gaussian",
    "HMM": "discrete.hmm:HMM",
    "HMM.stream": "discrete.stream:resume",
    "LinearGaussian": "gaussian.discrete:LinearGaussian",
    "Nonlinear": "nonlinear.model:Nonlinear",
    "ReciprocalChain": "discrete.reciprocal:ReciprocalChain",
    "Switching": "switching.model:Switching",
    "QuarterPlaneField": "fields.quarter:QuarterPlaneField",
    "SeparableField": "fields.separable:SeparableField",
    "Stream": "gaussian.stream:resume",
    "SymmetricField": "fields.symmetric:SymmetricField",
    "Traffic": "tracks.traffic:Traffic",
    "Waypoints": "cm.waypoints:Waypoints",
    "emissions.Autoregressive": "discrete.emissions.autoregressive:Autoregressive",
    "emissions.Categorical": "discrete.emissions.categorical:Categorical",
    "emissions.Gamma": "discrete.emissions.exponential:Gamma",
    "emissions.LogLikelihoods": "discrete.emissions.given:LogLikelihoods",
    "emissions.Mixture": "discrete.emissions.composite:Mixture",
    "emissions.Normal": "discrete.emissions.normal:Normal",
    "emissions.Poisson": "discrete.emissions.exponential:Poisson",
    "emissions.Product": "discrete.emissions.composite:Product",
    "emissions.VonMises": "discrete.emissions.exponential:VonMises",
    "nodes.Linear": "networks.nodes:Linear",
    "nodes.Table": "networks.nodes:Table",
    "sparse": "discrete.laws:compressed_rows",
    "noise.AR": "curves.processes:AR",
    "noise.Basis": "curves.basis:Basis",
    "noise.Covariance": "curves.dense:Covariance",
    "noise.Eigenfunctions": "curves.basis:Eigenfunctions",
    "noise.Matern": "curves.processes:Matern",
    "noise.Oscillator": "curves.processes:Oscillator",
    "noise.Sum": "curves.base:Sum",
    "noise.White": "curves.base:White",
}
_NAMES = {f"bourn.{home}": name for name, home in _MAKERS.items()}


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a model, a law or a stream to `path`: all of it, or nothing."""
    if not hasattr(model, "recipe"):
        hint = "; save its .model" if hasattr(model, "model") else ""
        raise InputError(f"a {type(model).__name__} is not a model or a stream{hint}")
    arrays: list[Array] = []
    description = {"version": VERSION, "written_by": bourn.__version__}
    text = json.dumps(description | {"content": _describe(model, arrays)}, indent=1)
    with replacing(_path(path)) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_DESCRIPTION), text)
        for i, array in enumerate(arrays):
            with archive.open(f"{i}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def _path(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"path must be the name of a file, not a {type(path).__name__}")
    return Path(path)


def _describe(value: Any, arrays: list[Array]) -> Any:
    if labels.library(value):
        value = stamps("times", value)
    if isinstance(value, np.ndarray | np.generic):
        arrays.append(np.asarray(value))
        return {"array": len(arrays) - 1}
    if hasattr(value, "indptr"):
        parts = "data", "indices", "indptr", "shape"
        return {"make": "sparse", "from": {k: _describe(getattr(value, k), arrays) for k in parts}}
    if isinstance(value, tuple):
        return [_describe(item, arrays) for item in value]
    if value is None or isinstance(value, bool | int | float | str):
        return value
    maker, arguments = getattr(value, "recipe", (None, {}))
    home = maker and f"{maker.__module__}:{maker.__qualname__}"
    if home not in _NAMES:
        raise InputError(
            f"a {type(value).__name__} cannot be saved, as it is not one of bourn's own"
        )
    return {"make": _NAMES[home], "from": {k: _describe(v, arrays) for k, v in arguments.items()}}


def load(path: str | os.PathLike[str]) -> Any:
    """What `save` wrote to `path`."""
    try:
        file = _path(path).open("rb")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    try:
        with file, zipfile.ZipFile(file) as archive:
            description = json.loads(_read(archive, _DESCRIPTION))
            version = description["version"]
            if version == VERSION:
                return _build(description["content"], archive)
            if not version > VERSION:
                raise ValueError(f"there is no format version {version}")
    except Exception as error:  # each layer has its own ways to refuse a file
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is damaged, or is not a bourn model file: {cause}") from None
    raise InputError(
        f"{path} is from a newer bourn (format {version}, and this one reads {VERSION}); "
        "upgrade bourn to open it"
    )


def _read(archive: zipfile.ZipFile, name: str) -> bytes:
    """A member, checked against its CRC. None is compressed, so none is larger than the file."""
    if name not in archive.NameToInfo:
        raise KeyError(name)
    if archive.getinfo(name).compress_type != zipfile.ZIP_STORED:
        raise ValueError(f"{name} has been compressed")
    return archive.read(name)


def _build(value: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(value, list):
        return tuple(_build(item, archive) for item in value)
    if not isinstance(value, dict):
        return value
    if "array" in value:
        content = io.BytesIO(_read(archive, f"{value['array']}.npy"))
        return np.lib.format.read_array(content, allow_pickle=False)
    if value["make"] not in _MAKERS:
        raise ValueError(f"it holds a {value['make']}, which this version of bourn does not have")
    maker = pkgutil.resolve_name(f"bourn.{_MAKERS[value['make']]}")
    return maker(**{k: _build(v, archive) for k, v in value["from"].items()})
