"""The `doctor` command."""

import dataclasses
import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from simulator.cli.text import note
from simulator.distributed.launch import Launch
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
    report: Annotated[
        Path | None,
        typer.Option(
            metavar="F.json",
            help="Also check and time large circuits on 1, 2, 4... ranks, and write all to a file.",
        ),
    ] = None,
) -> None:
    """Check the build, the GPUs and MPI. Under mpirun, also the ranks and their links."""
    # Imported before the probes run, since after a crash a launcher leaves only a second.
    from simulator.cli.doctor_table import print_table
    from simulator.diagnostics.report import CAPABILITIES, examine, obstacle

    required = [name.strip() for names in require or () for name in names.split(",")]
    for name in required:
        if name not in CAPABILITIES:
            raise InputError(f"--require knows no {name!r}. Choose from {', '.join(CAPABILITIES)}.")
    report = report and report.expanduser()
    if report and Launch.detect().rank == 0:
        _require_writable(report)
    findings = examine(with_scaling=bool(report))
    if findings is None:
        return
    obstacles = {name: obstacle(findings, name) for name in CAPABILITIES}
    capabilities = {name: probe is None for name, probe in obstacles.items()}
    checks = {name: dataclasses.asdict(finding) for name, finding in findings.items()}
    text = json.dumps({"capabilities": capabilities, "checks": checks}, indent=2)
    if as_json:
        print(text)
    else:
        print_table(findings, capabilities)
    sys.stdout.flush()
    if report:
        report.write_text(text + "\n")
    unmet = [f'{name} (see "{obstacles[name]}")' for name in required if obstacles[name]]
    if unmet:
        # Raising would try to tell the other ranks, but only the probes' process could start MPI.
        note("error", f"required, but not working: {', '.join(unmet)}.")
        raise typer.Exit(MachineError.exit_status)


def _require_writable(path: Path) -> None:
    try:
        path.open("a").close()
    except OSError as error:
        raise InputError(f"--report cannot write {path}: {error.strerror}.") from error
