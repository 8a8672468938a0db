"""Is it raining? A guard with no window sees only whether the director brings an umbrella.

This is the example of Russell and Norvig's chapter on reasoning over time.
"""

import numpy as np

import bourn

WEATHER = ["rain", "dry"]
SEEN = bourn.emissions.Categorical([[0.9, 0.1], [0.2, 0.8]], symbols=["umbrella", "none"])


def main():
    days = ["umbrella", "umbrella", "none", "umbrella", "umbrella"]
    first = bourn.HMM([0.5, 0.5], [[0.7, 0.3], [0.3, 0.7]], SEEN)
    print("chance of rain, each morning:", first.filter(days).probability[:, 0].round(3))
    print("with hindsight:              ", first.smooth(days).probability[:, 0].round(3))
    print(
        "in the next three days:      ", first.forecast(days, 3).states.probability[:, 0].round(3)
    )
    print("the likeliest weather:       ", *(WEATHER[k] for k in first.most_likely(days).states))

    # Where it seldom rains three days running, tomorrow depends on yesterday as well as today.
    rain = np.array([[0.1, 0.3], [0.7, 0.3]])  # [yesterday, today]
    second = bourn.HMM("stationary", np.stack([rain, 1 - rain], axis=-1), SEEN, order=2)
    print("second order, with hindsight:", second.smooth(days).probability[:, 0].round(3))
    print(
        "second order, the next three:", second.forecast(days, 3).states.probability[:, 0].round(3)
    )
    return first.forecast(days).states.probability[0, 0], second.forecast(days).states.probability[
        0, 0
    ]


if __name__ == "__main__":
    main()
