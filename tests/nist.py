"""NIST's nonlinear regression problems: their models, and a reader of their files."""

from typing import NamedTuple

import numpy as np
from numpy import arctan, cos, exp, pi, sin


def _ratio(top):
    return lambda x, *b: np.polyval(b[:top][::-1], x) / np.polyval([*b[top:][::-1], 1], x)


def _saturating(x, a, b):
    return a * (1 - exp(-b * x))


def _chwirut(x, a, b, c):
    return exp(-a * x) / (b + c * x)


def _decays(x, *b):
    return sum(size * exp(-rate * x) for size, rate in zip(b[::2], b[1::2], strict=True))


def _peaks(x, *b):
    return _decays(x, *b[:2]) + sum(h * exp(-(((x - at) / w) ** 2)) for h, at, w in (b[2:5], b[5:]))


def _cycles(x, *b):
    waves = (12, *b[1:3]), b[3:6], b[6:]
    return b[0] + sum(c * cos(2 * pi * x / p) + s * sin(2 * pi * x / p) for p, c, s in waves)


MODELS = {
    "Bennett5": lambda x, a, b, c: a * (b + x) ** (-1 / c),
    "BoxBOD": _saturating,
    "Chwirut1": _chwirut,
    "Chwirut2": _chwirut,
    "DanWood": lambda x, a, b: a * x**b,
    "ENSO": _cycles,
    "Eckerle4": lambda x, a, b, c: a / b * exp(-0.5 * ((x - c) / b) ** 2),
    "Gauss1": _peaks,
    "Gauss2": _peaks,
    "Gauss3": _peaks,
    "Hahn1": _ratio(4),
    "Kirby2": _ratio(3),
    "Lanczos1": _decays,
    "Lanczos2": _decays,
    "Lanczos3": _decays,
    "MGH09": lambda x, a, b, c, d: a * (x**2 + x * b) / (x**2 + x * c + d),
    "MGH10": lambda x, a, b, c: a * exp(b / (x + c)),
    "MGH17": lambda x, a, b, c, d, e: a + b * exp(-x * d) + c * exp(-x * e),
    "Misra1a": _saturating,
    "Misra1b": lambda x, a, b: a * (1 - (1 + b * x / 2) ** -2),
    "Misra1c": lambda x, a, b: a * (1 - (1 + 2 * b * x) ** -0.5),
    "Misra1d": lambda x, a, b: a * b * x / (1 + b * x),
    "Nelson": lambda x, a, b, c: a - b * x[0] * exp(-c * x[1]),
    "Rat42": lambda x, a, b, c: a / (1 + exp(b - c * x)),
    "Rat43": lambda x, a, b, c, d: a / (1 + exp(b - c * x)) ** (1 / d),
    "Roszman1": lambda x, a, b, c, d: a - b * x - arctan(c / (x - d)) / pi,
    "Thurber": _ratio(4),
}


class Problem(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    starts: np.ndarray
    params: np.ndarray
    stderr: np.ndarray
    written: list  # the rows of data, as decimals


def read(folder, name):
    lines = (folder / "nist" / f"{name}.dat").read_text().splitlines()
    rows = [line.split() for line in lines[40:60]]
    table = np.array([row[2:] for row in rows if row[1:2] == ["="]], float).T
    written = [line.split() for line in lines[60:] if line.strip()]
    y, *x = np.array(written, float).T
    y = np.log(y) if name == "Nelson" else y
    return Problem(np.squeeze(x), y, table[:2], *table[2:], written)


def digits(found, certified):
    return float(-np.log10(abs(found / certified - 1).max() + 1e-12))
