import pkgutil

from support.processes import PROGRAM, mpirun, run
from typer.testing import CliRunner

from hpc_abc import registry
from hpc_abc.cli import COMMANDS, app, commands


def test_help_lists_every_command_in_order():
    listing = CliRunner().invoke(app, ["--help"]).stdout.partition("Commands:\n")[2]
    assert [line.split()[0] for line in listing.splitlines()] == [*COMMANDS, *registry.COMMANDS]
    assert sorted(COMMANDS) == sorted(module.name for module in pkgutil.iter_modules(commands.__path__))


def test_a_usage_error_is_told_once_under_mpirun():
    done = run([*mpirun(3), *PROGRAM, "run", "--particles", "many"])
    assert (done.returncode, done.stderr.count("Invalid value")) == (2, 1)
