"""The report of `doctor`, for people to read and to paste."""

import sys

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from simulator.cli.text import printable
from simulator.diagnostics.report import Findings
from simulator.distributed.launch import Launch

_STYLES = {"ok": "green", "absent": "dim", "skipped": "dim", "warning": "yellow", "failed": "red"}
_PLAIN_WIDTH = 120


def print_table(findings: Findings, capabilities: dict[str, bool]) -> None:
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
