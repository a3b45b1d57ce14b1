"""The manual's examples run, and its links and lists are true."""

import os
import re
import sys
import tomllib
from pathlib import Path

import pytest
from support import processes
from support.small_study import write_job

from hpc_abc.cli import app
from hpc_abc.files.jobs.inference import InferenceFile
from hpc_abc.files.jobs.jobfile import flat
from hpc_abc.models.platelet.settings import make_settings
from hpc_abc.running.request import read_request

ROOT = Path(__file__).parents[1]
MANUAL = sorted((ROOT / "docs").glob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *MANUAL]


def text(page):
    return (ROOT / "docs" / page).read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text(page), re.DOTALL | re.MULTILINE)


def test_getting_started_and_the_stores_example(tmp_path):
    (tmp_path / "new.csv").write_text(blocks("getting-started.md", "csv")[0])
    script = "".join(block for block in blocks("getting-started.md", "sh") if block.startswith("hpc-abc"))
    quick = script.replace("hpc-abc run", "hpc-abc run --particles 48")
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    output = processes.output_of(["sh", "-ec", quick], cwd=tmp_path, env=path, timeout=300)
    assert re.search(r"^vNAP +patient vs healthy +higher", output, re.MULTILINE)
    assert "N01" in output
    assert "ynthetic" in (tmp_path / "report.html").read_text(encoding="utf-8")
    example = blocks("store.md", "python")[1] + "print(posterior.shape, speeds.shape)"
    assert processes.output_of([sys.executable, "-c", example], cwd=tmp_path) == "(16, 48, 7) (1, 48)\n"


def test_the_job_file_example_is_read_and_every_setting_is_listed(tmp_path):
    write_job(tmp_path).write_text(blocks("platelet-model.md", "toml")[0])
    job = read_request(tmp_path / "job.toml", "run", {}).model.settings
    assert (job.prior["vAP"].low, job.noise.size, job.sampler.particles) == (1e-4, 0.15, 1000)
    keys = {key.split(".")[-1] for key in flat(make_settings().model_dump())}
    keys |= InferenceFile.model_fields.keys() - {"slurm", "validation"}
    listed = "".join(map(text, ["commands.md", "platelet-model.md", "reproducing-the-paper.md"]))
    assert {key for key in keys if f"`{key}`" not in listed} == set()


def test_every_command_is_listed():
    listed = re.findall(r"^\| `(\w+)[ `]", text("commands.md").split("\n## ")[0], re.MULTILINE)
    assert sorted(listed) == sorted(command.name for command in app.registered_commands)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_readme_lists_every_page():
    manual = (ROOT / "README.md").read_text(encoding="utf-8").split("## Manual")[1]
    assert sorted(re.findall(r"\(docs/(.*?)\)", manual)) == sorted(page.name for page in MANUAL)


def test_the_cohort_examples_are_the_job_and_run(capsys):
    job = (ROOT / "jobs" / "pharmacokinetics" / "study.toml").read_text()
    assert tomllib.loads(blocks("commands.md", "toml")[1]) == tomllib.loads(job)
    exec(blocks("python.md", "python")[1], {"__name__": "example"})
    assert re.search(r"placebo +0\.[45]", capsys.readouterr().out)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_to_sections_lead_to_a_heading(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)", page.read_text(encoding="utf-8")):
        headings = re.findall(r"^#+ (.*)", (page.parent / (target or page.name)).read_text("utf-8"), re.M)
        assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]
