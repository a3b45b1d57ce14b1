"""What a script sets in its modules reaches its workers, and what is each process's own stays so."""

import sys

import pytest
from support import processes

MODEL = """
import os, tempfile, time
import numpy as np

K, SCALE, POWER, LOW = 0, 1, 1, -100
PID, FOLDER, LAZY = os.getpid(), tempfile.mkdtemp(), None
RANK = os.environ.get("PMI_RANK", os.environ.get("OMPI_COMM_WORLD_RANK"))
CONFIG = {"pid": os.getpid(), "shift": 0}

class Cell:
    SIZE = 0

def mean(theta):
    global LAZY
    LAZY = LAZY or tempfile.mkdtemp()
    assert PID == CONFIG["pid"] == os.getpid()
    for folder in (FOLDER, LAZY):
        open(os.path.join(folder, f"{PID} {RANK}"), "w").close()
        assert len(os.listdir(folder)) == 1
    time.sleep(0.004)
    return theta + K + CONFIG["shift"] + Cell.SIZE

def simulate(theta, rng):
    return rng.normal(mean(theta))

def summary(x):
    return SCALE * np.ravel(x)

def distance(x, y):
    return abs(x - y) ** POWER

def constraint(theta):
    return theta[0] > LOW
"""
SCRIPT = """
import glob, os, sys, tempfile, hpc_abc, model, numpy as np
from scipy import stats

model.K, model.SCALE, model.POWER, model.LOW = 5, 3, 2, -5.5
model.CONFIG["shift"], model.Cell.SIZE = 1, 1
model.mean(0)
options = dict(workers=int(sys.argv[2]), quiet=True, particles=40, simulations=600)
if sys.argv[1] == "infer":
    roles = dict(summary=model.summary, distance=model.distance, constraint=model.constraint)
    options["method"] = "smc-abc"
    found = hpc_abc.infer(model.simulate, {"mu": stats.norm(-4, 3)}, [2.0], **options, **roles)["mu"]
else:
    data = np.random.default_rng(0).normal(2, 0.5, (40, 1))
    found = hpc_abc.populate(model.mean, {"mu": (-8, 5)}, data, check=False, range_samples=0, **options).theta
if hpc_abc.parallel.is_master():
    print(len(glob.glob(os.path.join(tempfile.gettempdir(), "tmp*", "* *"))) // 2, np.mean(found))
"""


@pytest.mark.parametrize(("task", "ranks"), [("infer", True), ("populate", False)])
def test_workers_get_the_values_that_the_script_set(task, ranks, tmp_path):
    (tmp_path / "model.py").write_text(MODEL)
    (script := tmp_path / "script.py").write_text(SCRIPT)

    def run(name, workers, launcher=()):
        (tmp_path / name).mkdir()
        command = [*launcher, sys.executable, script, task, workers]
        busy, mean = processes.output_of(command, env={"TMPDIR": str(tmp_path / name)}).split()
        return int(busy), float(mean)

    _, alone = run("alone", 1)
    assert alone == pytest.approx(-4.8, abs=0.8)
    busy, mean = run("local", 2)
    assert busy >= 2 and mean == alone
    if ranks:
        assert run("ranks", 1, processes.mpirun(2))[1] == alone


def test_multiprocessing_works_in_a_populations_model_on_workers(tmp_path):
    (script := tmp_path / "script.py").write_text("""
import multiprocessing, os, hpc_abc, numpy as np
def same(x):
    return x
def model(theta):
    if os.getpid() != MASTER and not os.path.exists("done"):
        with multiprocessing.Pool(1) as pool:
            theta = pool.map(same, [theta])[0]
        open("done", "w").close()
    __import__("time").sleep(0 if os.path.exists("done") else 0.03)
    return theta
MASTER = os.getpid()
data = np.random.default_rng(0).normal(2, 0.5, (40, 1))
hpc_abc.populate(model, {"mu": (0, 5)}, data, check=False, particles=40, simulations=400, workers=2)
""")
    processes.output_of([sys.executable, script], cwd=tmp_path)
    assert (tmp_path / "done").exists()
