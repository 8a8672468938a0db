"""Each mistake gets an InputError that names the argument."""

import numpy as np
import pytest

import bourn
from bourn import Batch, ContinuousLinear, Gaussian, LinearGaussian, motion

I2, ONES = np.eye(2), np.ones((3, 2))
LG = LinearGaussian(I2, I2, I2, I2)
CV = ContinuousLinear(motion.random_walk(2), I2)
CYCLE = [[1, 0.9, -0.9], [0.9, 1, 0.9], [-0.9, 0.9, 1]]
DAYS = np.array(["2024-01-01", "NaT", "2024-01-03"], dtype="datetime64[s]")

MISTAKES = {
    r"transition has shape \(2, 3\)": lambda: LinearGaussian(np.ones((2, 3)), I2, I2, I2),
    r"observation has shape \(2, 3\).*\(2, 2\)": lambda: LinearGaussian(
        I2, I2, np.ones((2, 3)), I2
    ),
    r"observation_cov has shape \(\)": lambda: LinearGaussian(I2, I2, I2, 1.0),
    r"transition\[0, 1\] is inf": lambda: LinearGaussian([[1, np.inf], [0, 1]], I2, I2, I2),
    "transition must be an array of real": lambda: LinearGaussian(I2 * 1j, I2, I2, I2),
    "transition_cov .* not symmetric": lambda: LinearGaussian(I2, [[1, 0.5], [0, 1]], I2, I2),
    r"transition_cov\[1\] .* negative": lambda: LinearGaussian(I2, [I2, -I2], I2, I2),
    "cov .* correlation above 1": lambda: Gaussian([0, 0], [[1e-30, 2], [2, 1e30]]),
    "cov .* not positive semi-definite": lambda: Gaussian([0, 0, 0], CYCLE),
    "initial is a law on 1 states": lambda: LinearGaussian(I2, I2, I2, I2, Gaussian(0, 1)),
    "initial must be": lambda: LinearGaussian(I2, I2, I2, I2, (np.zeros(2), I2)),
    "observation_dof is 0": lambda: LinearGaussian(1, 1, 1, 1, observation_dof=0),
    "transition is for 4 steps, observation is for 3": lambda: LinearGaussian(
        [I2] * 3, I2, [I2] * 3, I2
    ),
    "has 3 steps, but the model's matrices are for 4": lambda: LinearGaussian(
        [I2] * 3, I2, I2, I2
    ).filter(ONES),
    r"y has shape \(2,\)": lambda: LG.filter([1, 2]),
    r"y has shape \(\)": lambda: LG.filter(None),
    "y is empty": lambda: LG.filter(np.empty((0, 2))),
    "series 1 of y is empty": lambda: LG.filter(Batch([ONES, ONES[:0]])),
    "y must be an array of real": lambda: LG.filter([["a", "b"]]),
    "y is infinite at step 0 of series 1": lambda: LG.filter([ONES, ONES * np.inf]),
    "pass bourn.Batch": lambda: LG.filter([ONES, ONES[:2]]),
    "may differ only in length": lambda: Batch([ONES, ONES.T]),
    "no control matrix": lambda: LG.filter(ONES, controls=ONES),
    "needs controls=": lambda: LinearGaussian(I2, I2, I2, I2, control=I2).filter(ONES),
    "observation_cov has 2 rows": lambda: LG.filter(ONES, observation_cov=I2),
    "observation_cov is not .* at step 1": lambda: LG.filter(ONES, observation_cov=[1, -1, 1]),
    "observation_cov is not .* at step 2": lambda: LG.filter(ONES, observation_cov=[1, 1, np.nan]),
    "observation_cov is not .* at step 0": lambda: LG.filter(
        ONES, observation_cov=[[[1, 2], [2, 1]]] * 3
    ),
    "symmetric, positive semi-definite": lambda: LG.filter(ONES, observation_cov=[np.tri(2)] * 3),
    "give a proper initial law": lambda: LinearGaussian(0.5, 1, 1, 1).smooth([np.nan] * 600 + [1]),
    "steps is 0": lambda: LG.forecast(ONES, steps=0),
    "diffuse start is not a law": lambda: LG.simulate(3),
    "overflow at step": lambda: LinearGaussian(9, 1, 1, 1, Gaussian(0, 1)).filter([np.nan] * 999),
    "needs times=": lambda: CV.filter(ONES),
    "times has 2 rows; it must have 3": lambda: CV.filter(ONES, [0, 1]),
    "times go back at step 2 of series 1": lambda: CV.filter([ONES] * 2, [[0, 1, 2], [0, 2, 1]]),
    "times is missing or infinite at entry 1": lambda: CV.filter(ONES, DAYS),
    "at must be plain numbers": lambda: CV.smooth(ONES, range(3), at=DAYS[:1]),
    "at is before the first time stamp": lambda: CV.smooth(ONES, range(3), at=[1, -1]),
    "at is before the last time stamp": lambda: CV.forecast(ONES, range(3), at=1),
    "intensity .* negative": lambda: motion.constant_velocity(2, -1),
    "timescale is 0": lambda: motion.singer(timescale=0),
    "motion must come from": lambda: ContinuousLinear(I2, I2),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_mistake(message):
    with pytest.raises(bourn.InputError, match=message):
        MISTAKES[message]()
