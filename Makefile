# Each target sets up what it needs in .venv. MPI comes from a wheel, so only Python 3.11 or later is required.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
MODEL_NAMES := [Pp]latelet|[Aa]trial|[Cc]ardiac|Impact-R|Courtemanche|COPD|dialysis|\b(pAd|pAg|pT|pF|aT|vN?AP|[Nn]ap0?|NAP|ap0|shear|APD[0-9]*|dVdt_max)\b

# Tests keep their compiled kernels out of the user's own cache.
test test-browsers test-cluster test-peers: export NUMBA_CACHE_DIR := $(CURDIR)/.venv/cache

.PHONY: run test lint test-browsers test-cluster test-peers test-install peers clean

run: .venv/.run  ## infer the bundled synthetic cohort on two ranks, and print the results
	mkdir -p results
	"$(BIN)/mpirun" -n 2 "$(BIN)/hpc-abc" run jobs/example.toml --out results/example.h5
	"$(BIN)/hpc-abc" map results/example.h5
	"$(BIN)/hpc-abc" test results/example.h5
	"$(BIN)/hpc-abc" report results/example.h5 --out results/example.html
	@printf '\nWhat was found:\n'
	@"$(BIN)/hpc-abc" test results/example.h5 --show findings
	@echo "The page is results/example.html. Open it in a browser."

# Hundreds of processes import the package, so it is compiled first. Many tests wait on them or on a clock, so
# two cores take three workers.
test: .venv/.test
	"$(BIN)/python" -m compileall -q hpc_abc tests/support
	OPENBLAS_NUM_THREADS=1 "$(BIN)/pytest" -n 3 --dist worksteal

lint: .venv/.test
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"
	@echo "Looking for a built-in model's names outside its folder and the registry"
	! grep -rInE '$(MODEL_NAMES)' hpc_abc --exclude-dir=platelet --exclude-dir=atrial --exclude-dir=cardiac --exclude=registry.py

test-browsers: .venv/.test  ## needs Debian's chromium-driver, firefox-esr and poppler-utils
	HPC_ABC_BROWSERS="chromium firefox" "$(BIN)/pytest" tests/report/test_browser.py

test-cluster: .venv/.test  ## needs root: sets up and removes a one-node Slurm and two hosts
	PATH="$(BIN):$$PATH" tests/cluster/run.sh pytest tests/cluster $(ONLY)

test-peers: .venv-peers/.peers  ## against the real ABCpy, and in a real notebook kernel
	.venv-peers/bin/pytest tests/running/test_abcpy.py tests/running/test_infer.py -k "abcpy or notebook"

test-install:  ## outside the checkout, with pip and uv; PYTHONS lists the interpreters
	tests/install.sh $(or $(PYTHONS),$(PYTHON))

peers: .venv-peers/.peers  ## ABCpy and pyABC, for the benchmarks

clean:
	rm -rf .venv .venv-peers build *.egg-info

.venv/bin/python:
	$(PYTHON) -m venv .venv

.venv/.run: setup.cfg | .venv/bin/python
	"$(BIN)/python" -m pip install --quiet -e '.[mpich]'
	touch $@

# pip would compile on one core, and the libraries' own tests too.
.venv/.test: setup.cfg | .venv/bin/python
	"$(BIN)/python" -m pip install --quiet --no-compile -e '.[mpich,neural,test]'
	"$(BIN)/python" -m compileall -qq -j 0 -x /tests/ .venv/lib || true  # as pip does, it passes over templates
	touch $@ .venv/.run

# ABCpy's own requirements no longer install, so it comes last and without them, in an environment of its own.
.venv-peers/.peers: setup.cfg
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet -e '.[mpich,test]' \
		tqdm pot python-glmnet pyabc==0.13.1 ipykernel jupyter_client
	.venv-peers/bin/python -m pip install --quiet --no-deps abcpy==0.6.3
	touch $@
