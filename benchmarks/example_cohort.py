"""Prints synthetic donors with the true parameters of the bundled hpc_abc/models/platelet/example.csv.

That file came from an earlier kernel, so its values differ by a few per cent. It stays as it is, because
stores that were made from it would no longer match their cohort.
"""

import numpy as np

from benchmarks.platelets import measurement_noise
from hpc_abc.models import platelet

DONORS_A_GROUP = 8
TIMES = (20, 120, 300)
HEALTHY = np.array([60, 60, 2, 3e-3, 6, 2e-3, 1.5e-4])
PATIENT = HEALTHY * [1, 1, 1, 1, 1, 1, 2.5]


def main() -> None:
    rng, noise = np.random.default_rng(0), measurement_noise()
    print("# Synthetic donors: simulated by the model itself. The patients' vNAP is 2.5 times as high.")
    print("donor,group,time,clusters,size,nap,ap")
    for group, centre in (("healthy", HEALTHY), ("patient", PATIENT)):
        for number in range(1, DONORS_A_GROUP + 1):
            theta, counts = centre * rng.lognormal(0, 0.15, 7), [170_000, 4_800] * rng.lognormal(0, 0.2, 2)
            (outputs,) = platelet.simulate(theta[None], *counts, times=TIMES, seed=int(rng.integers(2**32)))
            _, _, nap0, ap0 = noise.measure(np.array([1, 1, *counts]), rng)
            donor = f"{group[0].upper()}{number:02},{group}"
            print(f"{donor},0,,,{nap0:.0f},{ap0:.0f}")
            for time, (clusters, size, nap, _) in zip(TIMES, noise.measure(outputs, rng), strict=True):
                print(f"{donor},{time},{clusters:.0f},{size:.1f},{nap:.0f},")


if __name__ == "__main__":
    main()
