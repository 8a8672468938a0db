"""Estimate hidden state from noisy data: where something was, where it is going, and when.

The names below are imported when they are first used, so that importing bourn is instant.
"""

import importlib
from typing import TYPE_CHECKING, Any

from bourn.core.errors import ConvergenceWarning, InputError, SlowFunctionWarning

if TYPE_CHECKING:
    from bourn import emissions, fields, motion, nodes, noise, nonlinear, tracks
    from bourn.cm.bridge import Bridge
    from bourn.cm.model import CM
    from bourn.cm.structure import classify
    from bourn.cm.waypoints import Waypoints
    from bourn.core.batch import Batch
    from bourn.core.gaussian import Conditional, Gaussian
    from bourn.curves.fitting import fit_curve
    from bourn.discrete.hmm import HMM
    from bourn.discrete.reciprocal import ReciprocalChain
    from bourn.fields import ARField, QuarterPlaneField, SeparableField, SymmetricField
    from bourn.gaussian.continuous import ContinuousLinear
    from bourn.gaussian.discrete import LinearGaussian
    from bourn.gaussian.fitting import fit_model
    from bourn.networks.dbn import DBN
    from bourn.nonlinear.generative import Generative
    from bourn.nonlinear.model import Nonlinear
    from bourn.saving import load, save
    from bourn.switching.model import Switching

__version__ = "0.1.0"
__all__ = [
    "CM",
    "DBN",
    "HMM",
    "ARField",
    "Batch",
    "Bridge",
    "Conditional",
    "ContinuousLinear",
    "ConvergenceWarning",
    "Gaussian",
    "Generative",
    "InputError",
    "LinearGaussian",
    "Nonlinear",
    "QuarterPlaneField",
    "ReciprocalChain",
    "SeparableField",
    "SlowFunctionWarning",
    "Switching",
    "SymmetricField",
    "Waypoints",
    "classify",
    "emissions",
    "fields",
    "fit_curve",
    "fit_model",
    "load",
    "motion",
    "nodes",
    "noise",
    "nonlinear",
    "save",
    "tracks",
]

_HOMES = {
    "ARField": "fields.separable",
    "Batch": "core.batch",
    "Bridge": "cm.bridge",
    "CM": "cm.model",
    "Conditional": "core.gaussian",
    "ContinuousLinear": "gaussian.continuous",
    "DBN": "networks.dbn",
    "Gaussian": "core.gaussian",
    "Generative": "nonlinear.generative",
    "HMM": "discrete.hmm",
    "LinearGaussian": "gaussian.discrete",
    "Nonlinear": "nonlinear.model",
    "ReciprocalChain": "discrete.reciprocal",
    "Switching": "switching.model",
    "QuarterPlaneField": "fields.quarter",
    "SeparableField": "fields.separable",
    "SymmetricField": "fields.symmetric",
    "Waypoints": "cm.waypoints",
    "classify": "cm.structure",
    "fit_curve": "curves.fitting",
    "fit_model": "gaussian.fitting",
    "load": "saving",
    "save": "saving",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'bourn' has no attribute {name!r}")
    module = importlib.import_module(f"bourn.{_HOMES.get(name, name)}")
    globals()[name] = getattr(module, name) if name in _HOMES else module
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
