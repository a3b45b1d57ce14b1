"""The command line, in this process."""

from typer.testing import CliRunner

from hpc_abc.cli import app


def command(*arguments):
    """The outcome, with its `stdout` and `stderr`. Errors are raised as they are. A run uses one core."""
    workers = ["--workers", "1"] if arguments[0] in ("run", "validate", "test") else []
    done = CliRunner().invoke(app, [*map(str, arguments), *workers], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done
