"""The `doctor` command."""

import dataclasses
import json
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from simulator.cli.text import note, printable
from simulator.distributed.launch import Launch
from simulator.errors import InputError, MachineError

if TYPE_CHECKING:
    from simulator.diagnostics.report import Findings

_STYLES = {"ok": "green", "absent": "dim", "skipped": "dim", "warning": "yellow", "failed": "red"}
_PLAIN_WIDTH = 120


def doctor(
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
    require: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LIST",
            help="Exit with status 3 unless these work: any of cuda,mpi,cuda-aware-mpi.",
        ),
    ] = None,
) -> None:
    """Check the build, the GPUs and MPI. Under mpirun, also the ranks and each transport."""
    from simulator.diagnostics.report import CAPABILITIES, examine, obstacle

    required = [name.strip() for names in require or () for name in names.split(",")]
    for name in required:
        if name not in CAPABILITIES:
            raise InputError(f"--require knows no {name!r}. Choose from {', '.join(CAPABILITIES)}.")
    findings = examine()
    if findings is None:
        return
    obstacles = {name: obstacle(findings, name) for name in CAPABILITIES}
    capabilities = {name: probe is None for name, probe in obstacles.items()}
    if as_json:
        checks = {name: dataclasses.asdict(finding) for name, finding in findings.items()}
        print(json.dumps({"capabilities": capabilities, "checks": checks}, indent=2))
    else:
        _print_table(findings, capabilities)
    sys.stdout.flush()
    unmet = [f'{name} (see "{obstacles[name]}")' for name in required if obstacles[name]]
    if unmet:
        # Raising would try to tell the other ranks, but only the probes' process could start MPI.
        note("error", f"required, but not working: {', '.join(unmet)}.")
        raise typer.Exit(MachineError.exit_status)


def _print_table(findings: "Findings", capabilities: dict[str, bool]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(
        Column(no_wrap=True),
        Column(no_wrap=True),
        Column(overflow="fold"),
        box=None,
        show_header=False,
        pad_edge=False,
    )
    for name, finding in findings.items():
        # Libraries' messages can hold colour codes, which from_ansi takes out of the text.
        text = Text(printable(Text.from_ansi(finding.detail).plain))
        if finding.remedy:
            style = "bold" if finding.status == "failed" else "dim"
            text.append(f"\n-> {printable(finding.remedy)}", style)
        table.add_row(name, Text(finding.status, _STYLES[finding.status]), text)
    # Open MPI gives its ranks a terminal even when its own output goes to a file.
    at_terminal = sys.stdout.isatty() and not Launch.detect().launcher
    console = Console(force_terminal=at_terminal, width=None if at_terminal else _PLAIN_WIDTH)
    with console.capture() as capture:
        console.print(table)
    for line in capture.get().splitlines():
        print(line.rstrip())
    summary = (f"{name}: {'yes' if works else 'no'}" for name, works in capabilities.items())
    print("\n" + ", ".join(summary))
