"""Choosing the command, and turning every failure into one message and an exit status."""

import contextlib
import functools
import io
import os
import sys
import traceback
import warnings
from collections.abc import Callable
from typing import NoReturn

import typer

from simulator.cli.doctor import doctor
from simulator.cli.plan import plan
from simulator.cli.run import run
from simulator.cli.text import note
from simulator.distributed.failure import INTERRUPTED_STATUS, fail
from simulator.errors import InputError, Interrupted, MachineError, SimulatorError


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Whole lines even under PYTHONUNBUFFERED: Open MPI 5 can lose one that comes in parts.
            stream.reconfigure(errors="replace", line_buffering=True, write_through=False)
    warnings.showwarning = lambda message, *where, **options: note("warning", message)
    try:
        if sys.stdout is None:
            raise InputError("standard output is closed. To discard it, send it to /dev/null.")
        _parse()()
        sys.stdout.flush()
    except typer.Exit as request:
        sys.exit(request.exit_code)
    except Interrupted as stop:
        fail(functools.partial(note, "stopped", stop), stop.exit_status)
    except SimulatorError as error:
        _fail(error, error.exit_status)
    except KeyboardInterrupt:
        _fail("interrupted", INTERRUPTED_STATUS)
    except MemoryError as error:
        _fail(f"out of memory. {error}", MachineError.exit_status)
    except ImportError as error:
        advice = "`python -m simulator doctor` examines the installation."
        _fail(f"{error}\n{advice}", MachineError.exit_status)
    except BrokenPipeError:
        # The reader has left, as `head` does.
        _drop_unwritable_output()
        sys.exit(SimulatorError.exit_status)
    except OSError as error:
        _drop_unwritable_output()
        _fail(error, MachineError.exit_status)
    except Exception as error:
        # Nobody foresaw this one, so whoever reports it will need the traceback.
        fail(functools.partial(traceback.print_exception, error), SimulatorError.exit_status)


def _drop_unwritable_output() -> None:
    """Discard output that cannot be written, or Python would try at exit, and change the status."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _fail(message: object, status: int) -> NoReturn:
    fail(lambda: note("error", message), status)


def _parse() -> Callable[[], object]:
    """Bind the command to its arguments. One rank prints help and usage errors, and all exit."""
    chosen: list[Callable[[], object]] = []

    def deferred(command: Callable[..., object]) -> Callable[..., None]:
        @functools.wraps(command)
        def choose(**arguments: object) -> None:
            chosen.append(functools.partial(command, **arguments))

        return choose

    app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None)
    app.callback()(_options)
    for command in (run, plan, doctor):
        app.command()(deferred(command))
    out, err = io.StringIO(), io.StringIO()

    def report() -> None:
        for stream, text in ((sys.stdout, out), (sys.stderr, err)):
            if stream is not None:
                stream.write(text.getvalue())

    try:
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            app(prog_name="python -m simulator")
    except SystemExit as request:
        if not chosen:
            fail(report, int(request.code or 0))
    return chosen[0]


def _print_version(wanted: bool) -> None:
    if wanted:
        from simulator.build_facts import __version__

        print(__version__)
        raise typer.Exit


def _options(
    version: bool = typer.Option(
        False, "--version", callback=_print_version, help="Print the version and exit."
    ),
) -> None:
    """Simulate quantum circuits on GPUs or CPUs. Start it with mpirun to use several."""
