"""Running probes in a child process, so that one that crashes or hangs becomes a finding.

The child appends each finding to a log that it shares with the parent. When it dies, the first
probe without a finding was the cause. Under mpirun it is the child that calls MPI_Init, with the
environment and descriptors that the launcher gave the parent, so the parent outlives MPI's errors.
"""

import dataclasses
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from typing import IO

from simulator.build_facts import BuildError
from simulator.diagnostics.finding import Finding, Probe, Status
from simulator.errors import SimulatorError

# A first import of CuPy from a cluster's file system can take most of a minute.
PROBE_SECONDS = 60
_QUOTED_LINES = 3


class Log:
    """Findings by probe name, in an unbuffered file."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file

    def read(self) -> dict[str, Finding]:
        self.file.seek(0)
        entries = map(json.loads, self.file.read().splitlines())
        return {name: Finding(Status(status), *rest) for name, status, *rest in entries}

    def add(self, name: str, finding: Finding) -> None:
        self.file.seek(0, os.SEEK_END)
        self.file.write(json.dumps([name, *dataclasses.astuple(finding)]).encode() + b"\n")

    def pending(self, probes: Sequence[Probe]) -> list[Probe]:
        done = self.read()
        return [probe for probe in probes if probe.name not in done]


def run_isolated(probes: Sequence[Probe], log: Log, head_start: int = 0) -> bool:
    """Run the probes that have no finding yet in one child. False if it died before the end.

    `head_start` is how many seconds earlier than the other ranks this one may have begun.
    """
    names = [probe.name for probe in log.pending(probes)]
    command = [sys.executable, "-m", "simulator.diagnostics.probes", str(log.file.fileno())]
    os.set_inheritable(log.file.fileno(), True)
    with tempfile.TemporaryFile() as output:
        child = subprocess.Popen(
            [*command, str(head_start), *names],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            close_fds=False,
        )
        # A launcher that sees a rank die ends the others, and the report is still to be printed.
        previous = signal.signal(signal.SIGTERM, lambda *_: child.kill())
        try:
            status = child.wait()
        finally:
            child.kill()
            signal.signal(signal.SIGTERM, previous)
        if not (pending := log.pending(probes)):
            return True
        output.seek(0)
        last_words = output.read().decode(errors="replace")
    log.add(pending[0].name, _post_mortem(status, last_words, pending[0].remedy))
    return False


def _post_mortem(status: int, output: str, remedy: str) -> Finding:
    if status == -signal.SIGALRM:
        cause = "the probe hung, or waited for a rank that had crashed"
    elif status in (-signal.SIGTERM, -signal.SIGKILL):
        cause = "the probe was killed, as happens when another rank crashes or memory runs out"
    elif status < 0:
        cause = f"the probe crashed: {signal.strsignal(-status)}"
    else:
        cause = f"the probe exited with status {status}"
    lines = [line.strip() for line in output.splitlines() if line.strip("-=* \t")]
    detail = "\n".join([cause, *lines[:_QUOTED_LINES]])
    return Finding(Status.FAILED, detail, remedy, {"exit_status": status, "output": output})


def run_here(probes: Sequence[Probe], log: Log, head_start: int) -> None:
    """The child's side. The alarm has no handler, so it ends even a call that is stuck in C."""
    late = time.monotonic() + head_start
    for probe in probes:
        signal.alarm(PROBE_SECONDS + max(0, int(late - time.monotonic())))
        log.add(probe.name, _attempt(probe, log.read()))


def _attempt(probe: Probe, earlier: dict[str, Finding]) -> Finding:
    if probe.needs in earlier and not earlier[probe.needs].passed:
        return Finding(Status.SKIPPED, f"needs: {probe.needs}")
    try:
        return probe.run()
    except BuildError as error:
        return Finding(Status.FAILED, error.fault, error.remedy)
    except SimulatorError as error:
        return Finding(Status.FAILED, str(error), probe.remedy)
    except Exception as error:
        return Finding(Status.FAILED, f"{type(error).__name__}: {error}", probe.remedy)
