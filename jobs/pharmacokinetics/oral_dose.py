"""One compartment, after one dose by mouth. `python oral_dose.py > subjects.csv` makes synthetic data."""

import numpy as np
from scipy.special import exprel


def simulate(theta, rng, time, dose):
    """The concentration (mg/l) at each time (h), after a dose in mg/kg."""
    absorption, clearance, volume = theta  # 1/h, l/h/kg, l/kg
    elimination = clearance / volume
    # (exp(-ke t) - exp(-ka t)) / (ka - ke), in a form that holds where the two rates are equal
    slower, gap = min(absorption, elimination), abs(absorption - elimination)
    return dose / volume * absorption * time * np.exp(-slower * time) * exprel(-gap * time)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    print("# Synthetic subjects. The impaired ones clear the drug 0.6 times as fast.")
    print("Subject,Arm,Weight,Dose,Time,Conc")
    for number in range(1, 21):
        arm, factor = ("control", 1) if number <= 10 else ("impaired", 0.6)
        theta = [1.5, 0.04 * factor, 0.45] * rng.lognormal(0, [0.4, 0.15, 0.12])
        weight, planned = rng.normal(72, 9), np.array([0.25, 0.5, 1, 2, 3.5, 5, 7, 9, 12, 24, 36])
        dose, times = round(320 / weight, 2), (planned * rng.lognormal(0, 0.04, 11)).round(2)
        times = times[rng.random(11) > 0.1]  # some samples were missed
        for time, level in zip(times, rng.normal(simulate(theta, rng, times, dose), 0.3), strict=True):
            print(f"S{number:02},{arm},{weight:.0f},{dose},{time},{level:.2f}")
