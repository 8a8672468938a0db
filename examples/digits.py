"""Recognise spoken digits, with a left-to-right model for each.

    python examples/digits.py FOLDER

FOLDER holds `fsdd-mfcc.npz`: the cepstra of the Free Spoken Digit Dataset end to end as `features`,
and for each recording its entry of `lengths`, `digit` and `is_test`.
"""

import sys
from pathlib import Path

import numpy as np

import bourn


def slopes(frames):
    """How fast each coefficient changes, by a line through five frames."""
    padded = np.pad(frames, [(2, 2), (0, 0)], mode="edge")
    return (padded[3:-1] - padded[1:-3] + 2 * (padded[4:] - padded[:-4])) / 10


def described(cepstra):
    """With the loudness measured from its peak, and with the first and second slopes."""
    frames = cepstra.astype(float)
    frames[:, 0] -= frames[:, 0].max()
    return np.hstack([frames, slopes(frames), slopes(slopes(frames))])


def train(recordings, digits, states=10, components=6):
    return [
        bourn.HMM.learn(
            bourn.Batch([r for r, own in zip(recordings, digits, strict=True) if own == digit]),
            states,
            components=components,
            moves="left-to-right",
            prior={"emission": 1},
            max_iterations=15,
            tolerance=0,
        ).model
        for digit in range(10)
    ]


def recognise(models, recordings):
    batch = bourn.Batch(recordings)
    return np.argmax([model.log_likelihood(batch) for model in models], axis=0)


def main(folder):
    with np.load(Path(folder, "fsdd-mfcc.npz")) as data:
        parts = np.split(data["features"], np.cumsum(data["lengths"])[:-1])
        digits, is_test = data["digit"], data["is_test"].astype(bool)
    models = train([described(parts[i]) for i in np.flatnonzero(~is_test)], digits[~is_test])
    heard = recognise(models, [described(parts[i]) for i in np.flatnonzero(is_test)])
    right = heard == digits[is_test]
    print(f"{right.sum()} of {len(right)} test recordings are right: {right.mean():.1%}")
    return right.mean()


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
