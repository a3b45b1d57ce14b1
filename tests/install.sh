#!/usr/bin/env bash
# Installs the committed project outside the checkout, from a wheel and from a git URL, with pip and with uv, and
# with the newest releases of its dependencies. Each follows the first pages of all three jobs, with no MPI library.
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

# The Nth block of code in a language, on a page of the manual.
block() {
    git -C "$repository" show "HEAD:docs/$1.md" |
        awk -v fence='```'"$2" -v wanted="$3" '/^```/ { inside = $0 == fence && ++seen == wanted; next } inside'
}

blood_test() {
    block getting-started csv 1 >new.csv
    for step in 2 3 4; do
        block getting-started sh $step
    done | bash -e >blood.txt
    grep -q '^vNAP .* is higher in patient' blood.txt
    grep -q '^N01  *healthy' blood.txt
    grep -q 'What was found' report.html
    grep -q N01 sheet.html
}

own_simulator() {
    git -C "$repository" show HEAD:jobs/epidemic/cases.csv >cases.csv
    block tutorial python 1 >epidemic.py
    block tutorial python 2 >fit.py
    cat >>fit.py <<'PYTHON'
assert abs(posterior["r0"].mean() - 2.43) < 0.15 and not posterior.warnings, posterior
posterior.plot().savefig("own.png")
PYTHON
    python fit.py >own.txt
    block tutorial sh 2 | bash -e
    grep -q 'No misfit was found' report.html
}

cell_model() {
    block cell-models python 1 | python -
    block cell-models toml 1 >cells.toml
    block cell-models csv 1 >drugs.csv
    block cell-models sh 1 | bash -e >cells.txt
    grep -q 'cell.s_CaL (L-type calcium current) for V20.*APD90 lengthens' <(tr -s ' \n' ' ' <cells.txt)
    grep -q 'Without a drug' trial.html
    grep -q 'Which parameters drive' cells.html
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
