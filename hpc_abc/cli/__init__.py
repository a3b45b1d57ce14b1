"""Parses arguments, calls a workflow and prints. Commands import the science late, so `--help` is quick."""

import atexit
import gc
import importlib
import sys
from typing import Annotated, Any

import typer

from hpc_abc import __version__, registry
from hpc_abc.errors import HpcAbcError
from hpc_abc.parallel.launcher import find_launcher

_UsageError: Any = typer.BadParameter.__base__  # typer does not export it

# In the order of `--help`: a study from its inference to its report, other problems, then clusters.
COMMANDS = {
    "run": "Infer each donor's parameters, or your own simulator's.",
    "check": "Judge each donor's fit, information and convergence.",
    "map": "Print each donor's parameters, with intervals.",
    "test": "Test which parameters differ between the groups.",
    "diagnose": "Score the pathology test, or apply it to new donors.",
    "report": "Write a store's findings as one page.",
    "plan": "Predict what a design would measure, or find the best.",
    "validate": "Test the posteriors' claims on simulated data.",
    "score": "Compare the predictions of studies with their data.",
    "populate": "Calibrate a population of models to biomarkers.",
    "replay": "Make a program's failed call again.",
    "journal": "Convert between ABCpy's journals and stores.",
    "doctor": "Check the MPI library, the hosts and the folders.",
    "submit": "Queue a job with Slurm.",
    "status": "Show a run's progress.",
    "merge": "Join the shards of a job array.",
    "requeue": "In a batch script: requeue the job at its time limit.",
}

READERS = {"check", "map", "test", "diagnose", "report", "score"}  # of stores

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
for name, summary in COMMANDS.items():
    app.command(name, short_help=summary)(importlib.import_module(f"hpc_abc.cli.commands.{name}").command)
for name, (reference, summary) in registry.COMMANDS.items():
    app.command(name, short_help=summary)(registry.resolve(reference))


def _print_version(asked: bool) -> None:
    if asked:
        print(f"hpc-abc {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Simulation-based inference on MPI ranks: from each person's measurements to their own parameters."""


def _spare_the_last_collection() -> None:
    """It takes a fifth of a short command's time. Only a user's code may need it, to close its files."""
    from hpc_abc.files.user_code import is_any_loaded

    if not is_any_loaded():
        gc.freeze()


def main() -> None:
    atexit.register(_spare_the_last_collection)
    # A file name in another encoding is printed as it was given.
    sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")  # type: ignore[union-attr]
    if READERS.intersection(sys.argv[1:2]):
        gc.set_threshold(200_000)  # searching the libraries' many objects would take a tenth of the time
    launcher = find_launcher()  # not `is_master`: a rank can start MPI once, and most commands need none
    try:
        sys.exit(app(prog_name="hpc-abc", standalone_mode=not (launcher and launcher.rank)))
    except _UsageError:  # on the other ranks: the master reports it, and a failure here could cut that short
        pass
    except HpcAbcError as error:
        print(f"hpc-abc: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    except OSError as error:
        print(f"hpc-abc: {error}", file=sys.stderr)
        sys.exit(1)
