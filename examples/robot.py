"""A robot wanders on a plane. As its battery runs down it slows, which its positions alone hide.

The battery is discrete and the motion is not, so the network is run on particles.
"""

import numpy as np

import bourn
from bourn.nodes import Linear, Table

CHARGES = ["full", "low", "flat"]
DRAIN = [  # [the charge before, whether it then drove hard, the charge now]
    [[0.99, 0.01, 0], [0.94, 0.06, 0]],
    [[0, 0.99, 0.01], [0, 0.94, 0.06]],
    [[0, 0, 1], [0, 0, 1]],
]
GAUGE = [[0.6, 0.3, 0.1], [0.3, 0.4, 0.3], [0.1, 0.3, 0.6]]
KICK = [[0.05, 0.5], [0.01, 0.1], [1e-4, 1e-4]]  # the variance that the velocity gains
COAST = np.array([[0.9, 0.9], [0.8, 0.8], [0.3, 0.3]])[..., None]


def network():
    initial = [Table("battery", [], [1, 0, 0]), Table("effort", [], [0.5, 0.5])]
    transition = [
        Table("battery", ["battery[-1]", "effort[-1]"], DRAIN, states=CHARGES),
        Table("effort", "effort[-1]", [[0.9, 0.1], [0.2, 0.8]], states=["easy", "hard"]),
        Table("gauge", "battery", GAUGE, states=CHARGES),
    ]
    for axis in "xy":
        speed = f"v{axis}"
        initial += [Linear(axis, [], [], 1.0), Linear(speed, [], [], 0.2)]
        transition += [
            Linear(speed, ["battery", "effort", f"{speed}[-1]"], COAST, KICK),
            Linear(axis, [f"{axis}[-1]", speed], [1, 1], 0.01),
            Linear(f"fix_{axis}", axis, 1, 1.0),
        ]
    return bourn.DBN(initial, transition)


def main():
    robot = network()
    trip = robot.simulate(120, rng=1)
    found = robot.filter(trip.observations, method="particle", rng=0)
    errors = {
        name: np.hypot(x - trip.states["x"], y - trip.states["y"]).mean()
        for name, x, y in [
            ("fixes", trip.observations["fix_x"], trip.observations["fix_y"]),
            ("filter", found.mean["x"], found.mean["y"]),
        ]
    }
    right = {
        "gauge": np.mean(trip.observations["gauge"] == trip.states["battery"]),
        "filter": np.mean(found.probability["battery"].argmax(1) == trip.states["battery"]),
    }
    print("mean error in position:", ", ".join(f"{k} {v:.2f}" for k, v in errors.items()))
    print("charge judged rightly: ", ", ".join(f"{k} {v:.0%}" for k, v in right.items()))
    return errors, right


if __name__ == "__main__":
    main()
