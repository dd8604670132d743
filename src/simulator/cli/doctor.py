"""The `doctor` command."""

import dataclasses
import json
import sys
from typing import Annotated

import typer

from simulator.cli.text import note
from simulator.errors import InputError, MachineError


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
    # Imported before the probes run, since after a crash a launcher leaves only a second.
    from simulator.cli.doctor_table import print_table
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
        print_table(findings, capabilities)
    sys.stdout.flush()
    unmet = [f'{name} (see "{obstacles[name]}")' for name in required if obstacles[name]]
    if unmet:
        # Raising would try to tell the other ranks, but only the probes' process could start MPI.
        note("error", f"required, but not working: {', '.join(unmet)}.")
        raise typer.Exit(MachineError.exit_status)
