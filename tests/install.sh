#!/usr/bin/env bash
# Installs the committed project outside the checkout, from a wheel and from a git URL, with pip and with uv, and
# with the newest releases of its dependencies. Each runs all three jobs, with no MPI library.
#   tests/install.sh python3.11 python3.13
#   WAYS="wheel:pip git:uv" tests/install.sh python3.13
set -euo pipefail
repository=$(cd "$(dirname "$0")/.." && pwd)
url="git+file://$repository@$(git -C "$repository" rev-parse HEAD)"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset PYTHONPATH
export MPI4PY_LIBMPI=$work/none NUMBA_CACHE_DIR=$work/cache

"$1" -m venv tools
tools/bin/pip install --quiet uv
tools/bin/pip wheel --quiet --no-deps --wheel-dir wheel "$url"

blood_test() {
    hpc-abc example >cohort.csv
    hpc-abc run --cohort cohort.csv --particles 100
    hpc-abc map study.h5 >map.txt
    grep -q '^P01 ' map.txt
    hpc-abc test study.h5 >test.txt
    grep -q '^vNAP .* is higher in patient' test.txt
    hpc-abc report study.h5
}

own_simulator() {
    python - <<'PYTHON'
import hpc_abc
from scipy import stats

posterior = hpc_abc.infer(
    lambda theta, rng: rng.normal(theta[0], 1, 3), {"mean": stats.norm(0, 5)}, [1.2, 0.4, 2.1],
    simulations=10_000, workers=2, out="own.h5",
)
assert abs(posterior["mean"].mean() - 1.22) < 0.15, posterior
posterior.plot().savefig("own.png")
PYTHON
    hpc-abc report own.h5 --out own.html
}

cell_model() {
    python - <<'PYTHON'
import shutil

import numpy as np
import pandas as pd
from hpc_abc.models import atrial, cardiac

cell = cardiac.load(shutil.copy(atrial.FILE, "cell.mmt"), scale=["cell.s_Kr", "cell.s_Na"])
beats = cell.simulate(np.random.default_rng(0).lognormal(0, 0.2, (40, 2)), beats=2)
recordings = pd.DataFrame(beats.biomarkers, columns=cardiac.BIOMARKERS)
recordings[["APD90", "APA"]].assign(synthetic="yes").to_csv("recordings.csv", index=False)
PYTHON
    cat >cells.toml <<'TOML'
model = "cardiac"
data = "recordings.csv"
particles = 100
cardiac = { file = "cell.mmt", beats = 2 }
box = { cell.s_Kr = [0.25, 2], cell.s_Na = [0.25, 2] }
TOML
    printf 'drug,current,IC50,Hill,concentration\nA,cell.s_Kr,1,1,1\n' >drugs.csv
    hpc-abc populate cells.toml >cells.txt
    grep -q 'cell.s_Kr for APD90' cells.txt
    hpc-abc drug population.h5 drugs.csv --out trial.h5 >trial.txt
    grep -q 'APD90 lengthens' trial.txt
    hpc-abc report population.h5 --out cells.html
    hpc-abc report trial.h5 --out trial.html
}

for python in "$@"; do
    for way in ${WAYS:-wheel:pip wheel:uv git:pip git:uv}; do
        "$python" -m venv --clear site
        case $way in
            wheel:*) source=$(echo wheel/hpc_abc-*.whl) ;;
            git:*) source=$url ;;
        esac
        case $way in
            *:pip) site/bin/pip install --quiet --no-compile "$source" ;;
            *:uv) tools/bin/uv pip install --quiet --python site/bin/python "$source" ;;
        esac
        (
            PATH=$work/site/bin:$PATH
            cd "$(mktemp -d -p "$work")"
            blood_test
            own_simulator
            cell_model
        )
        versions=$(site/bin/pip list --format freeze | grep -iE '^(numpy|scipy|pandas|numba|jax|matplotlib)==' | xargs)
        echo "Passed: $(site/bin/python --version), $way, $versions"
    done
done
