"""Follow blood sugar hour by hour, from meals, a pulse and a meter that is read now and then.

The numbers are made up, to show the method. They are not medical advice.
"""

import numpy as np

import bourn
from bourn.nodes import Table

LEVELS = ["low", "normal", "raised", "high"]


def about(centres, count, spread):
    """For each centre, a bell-shaped law over that many levels."""
    weights = np.exp(-0.5 * ((np.arange(count) - np.asarray(centres)[..., None]) / spread) ** 2)
    return weights / weights.sum(-1, keepdims=True)


def network():
    stomach, food = np.indices((3, 2))
    sugar, digesting = np.indices((4, 3))
    return bourn.DBN(
        initial=[Table("stomach", [], [0.8, 0.2, 0]), Table("sugar", [], about(1, 4, 0.6))],
        transition=[
            Table("food", [], [0.85, 0.15], states=["none", "meal"]),
            Table("stomach", ["stomach[-1]", "food"], about(0.4 * stomach + 2 * food, 3, 0.4)),
            Table(
                "sugar",
                ["sugar[-1]", "stomach[-1]"],
                about(0.3 + 0.6 * sugar + 0.6 * digesting, 4, 0.45),
                states=LEVELS,
            ),
            Table("meter", "sugar", about(range(4), 4, 0.45), states=LEVELS),
            Table("pulse", "sugar", about([2, 0.7, 1, 1.3], 3, 0.7)),
        ],
    )


def main():
    patient = network()
    diary = {"food": {0: "meal", 5: "meal"}, "meter": {0: "normal", 3: "raised", 6: "high"}}
    for hour, law in enumerate(patient.smooth(diary).probability["sugar"]):
        print(f"hour {hour}:", *(f"{name} {p:.2f}" for name, p in zip(LEVELS, law, strict=True)))
    high = patient.forecast(diary, 4).states.probability["sugar"][:, -1]
    print("chance that it is high in the next four hours:", high.round(2))

    # Learn how the sugar responds, from half a year in which the meter was read one hour in three.
    truth, rng = patient.simulate(24 * 180, rng=0).states, np.random.default_rng(0)
    records = {name: truth[name] for name in ("food", "pulse")}
    records["meter"] = np.where(rng.random(24 * 180) < 1 / 3, truth["meter"], np.nan)
    unknown = [
        node.replace(probabilities=np.full((4, 3, 4), 0.25)) if node.name == "sugar" else node
        for node in patient.transition
    ]
    fit = patient.replace(transition=unknown).fit(records, "transition.sugar", prior=0.5)
    print(fit)
    right = [
        np.mean(own.smooth(records).probability["sugar"].argmax(1) == truth["sugar"])
        for own in (fit.model, patient)
    ]
    print("hours judged rightly: {:.0%} as learned, {:.0%} with the true tables".format(*right))
    return right


if __name__ == "__main__":
    main()
