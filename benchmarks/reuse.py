"""CPU time of adding three donors to a finished study with --reuse, over that of a study of four donors.

python -m benchmarks.reuse [STUDY.h5 ...]     stores of the real cohort, of any format; by default one is made

The new donors are the first three under other names, and the study of four has those and one more.
Without the real donors it uses the bundled synthetic ones.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarks.commands import PROGRAM, measure
from benchmarks.platelets import some_donors
from hpc_abc.files.tables.export import to_csv
from hpc_abc.models.platelet.donors import Donors


def cpu_seconds(donors: Donors, out: Path, *options: object) -> float:
    """Of the whole command, on one core."""
    out.with_suffix(".csv").write_text(to_csv(donors.to_frame()), encoding="utf-8")
    command = [PROGRAM, "run", "--cohort", out.with_suffix(".csv"), "--out", out, "--workers", 1, *options]
    return measure(command).cpu


def main() -> None:
    old, ratios = some_donors(48), []
    new = tuple(replace(donor, name=f"new {donor.name}") for donor in old.donors[:4])
    grown = replace(old, donors=old.donors + new[:3])
    with tempfile.TemporaryDirectory() as scratch:
        folder, stores = Path(scratch), [Path(name) for name in sys.argv[1:]]
        first = ["--reuse", stores[0]] if stores else []
        cpu_seconds(old, folder / "current.h5", *first)
        cpu_seconds(replace(old, donors=new[:1]), folder / "compiled.h5", "--particles", 36)
        four = cpu_seconds(replace(old, donors=new), folder / "four.h5")
        print(f"a study of four donors: {four:.1f} CPU s")
        for number, store in enumerate([*stores, folder / "current.h5"]):
            seconds = cpu_seconds(grown, folder / f"grown{number}.h5", "--reuse", store)
            ratios.append(seconds / four)
            print(
                f"three added to the {len(old.donors)} of {store.name}: {seconds:.1f} CPU s, "
                f"{ratios[-1]:.2f} of that (target: at most 1)"
            )
    sys.exit(max(ratios) > 1)


if __name__ == "__main__":
    main()
