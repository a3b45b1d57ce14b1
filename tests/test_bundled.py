"""What is bundled beside the package, and is otherwise run only by hand, still fits it."""

import importlib
from pathlib import Path

import pytest

from hpc_abc.cluster.submit import make_scripts

ROOT = Path(__file__).parents[1]
JOBS = sorted(job for job in (ROOT / "jobs").rglob("*.toml") if job.parent.name != "paper")  # tested apart


def test_every_benchmark_can_be_imported():
    names = [path.stem for path in (ROOT / "benchmarks").glob("[a-z]*.py")]
    assert names and all(importlib.import_module(f"benchmarks.{name}").__doc__ for name in names)


@pytest.mark.parametrize("job", JOBS, ids=lambda job: job.stem)
def test_every_job_file_is_accepted(job):
    (script,) = make_scripts(job)
    assert str(job) in script
