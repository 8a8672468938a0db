"""How fast did CO2 rise at Mauna Loa, and how well is that known?

The weekly record from 1958 to 2001 comes with statsmodels. Departures from a smooth trend last for
years, so its 2,225 weeks say far less about the trend than as many independent measurements would.
"""

import numpy as np
from statsmodels.datasets import co2

import bourn


def concentration(year, level, trend, bend, sin1, cos1, sin2, cos2):
    """In ppm. `trend` is the rise in a year, at the start of 1980."""
    t, angle = year - 1980, 2 * np.pi * year
    seasons = sin1 * np.sin(angle) + cos1 * np.cos(angle)
    seasons += sin2 * np.sin(2 * angle) + cos2 * np.cos(2 * angle)
    return level + trend * t + bend * t**2 + seasons


ppm = co2.load().data["co2"]  # with NaN for 59 missing weeks
year = 1970 + (ppm.index.to_numpy() - np.datetime64("1970")) / np.timedelta64(1, "D") / 365.2425

fit = bourn.fit_curve(concentration, year, ppm)
ordinary = bourn.fit_curve(concentration, year, ppm, noise=bourn.noise.White())
understatement = np.ptp(fit.interval()[1]) / np.ptp(ordinary.interval()[1])

if __name__ == "__main__":
    print(ordinary, fit, sep="\n\n")
    print(f"\nOrdinary least squares understates the trend's error {understatement:.0f} times.")
