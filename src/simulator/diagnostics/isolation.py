"""Running probes in a child process, so that one that crashes or hangs becomes a finding.

The child appends each finding to a log that it shares with the parent. When it dies, the first
probe without a finding was the cause. Under mpirun it is the child that calls MPI_Init, with the
environment and descriptors that the launcher gave the parent, so the parent outlives MPI's errors.
"""

import contextlib
import dataclasses
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from typing import IO

from simulator.build_facts import BuildError
from simulator.diagnostics.finding import Finding, Probe, Status
from simulator.errors import SimulatorError

# A first import of CuPy from a cluster's file system can take most of a minute.
PROBE_SECONDS = 60
_QUOTED_LINES = 3
_OTHER_RANKS = "If another rank crashed first, it has said so on standard error."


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


class Supervisor:
    """Runs probes in child processes. Once made, SIGTERM ends the child and not this process.

    That is the signal by which a launcher ends all ranks when one has died, and the report is
    still to be printed.
    """

    def __init__(self, log: Log) -> None:
        self.terminated = False
        self._log = log
        self._child: subprocess.Popen[bytes] | None = None
        signal.signal(signal.SIGTERM, self._terminate)

    def run(self, probes: Sequence[Probe], talks_to_launcher: bool = False) -> str | None:
        """Run the probes that have no finding yet in one child. Returns the one that it died in."""
        names = [probe.name for probe in self._log.pending(probes)]
        if self.terminated or not names:
            return None
        descriptor = self._log.file.fileno()
        os.set_inheritable(descriptor, True)
        launcher = os.environ.get("PMI_FD") if talks_to_launcher else None
        with tempfile.TemporaryFile() as output, _relay_to_launcher(launcher) as variables:
            self._child = subprocess.Popen(
                [sys.executable, "-m", "simulator.diagnostics.probes", str(descriptor), *names],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env={**os.environ, **variables},
                close_fds=False,
            )
            try:
                status = self._child.wait()
            finally:
                self._child.kill()
            output.seek(0)
            text = output.read().decode(errors="replace")
        if not (pending := self._log.pending(probes)):
            return None
        self._log.add(pending[0].name, _describe_exit(status, text, pending[0].remedy))
        return pending[0].name

    def _terminate(self, *_: object) -> None:
        self.terminated = True
        if self._child:
            self._child.kill()


@contextlib.contextmanager
def _relay_to_launcher(descriptor: str | None) -> Iterator[dict[str, str]]:
    """Relay the child's PMI messages, except a request to abort, and yield its new variables.

    MPICH's mpirun would answer that with SIGKILL for all ranks, and print nothing.
    """
    if descriptor is None:
        yield {}
        return
    launcher = int(descriptor)
    ours, childs = socket.socketpair()

    def relay(source: int, target: int) -> None:
        with contextlib.suppress(OSError):
            while (message := os.read(source, 1 << 16)) and b"cmd=abort" not in message:
                os.write(target, message)
            # The child would wait to be killed.
            ours.shutdown(socket.SHUT_RDWR)

    for ends in ((ours.fileno(), launcher), (launcher, ours.fileno())):
        threading.Thread(target=relay, args=ends, daemon=True).start()
    with childs:
        childs.set_inheritable(True)
        yield {"PMI_FD": str(childs.fileno())}


def _describe_exit(status: int, output: str, remedy: str) -> Finding:
    if status == -signal.SIGALRM:
        cause, remedy = "the probe hung", f"{_OTHER_RANKS} If not: {remedy}"
    elif status in (-signal.SIGTERM, -signal.SIGKILL):
        cause, remedy = "the probe was killed", f"{_OTHER_RANKS} If not, check the memory limit."
    elif status < 0:
        cause = f"the probe crashed: {signal.strsignal(-status)}"
    else:
        cause = f"the probe exited with status {status}"
    lines = [line.strip() for line in output.splitlines() if line.strip("-=* \t")]
    detail = "\n".join([cause, *lines[:_QUOTED_LINES]])
    return Finding(Status.FAILED, detail, remedy, {"exit_status": status, "output": output})


def run_here(probes: Sequence[Probe], log: Log) -> None:
    """Run the probes in this process, which is the child, and log their findings."""
    for probe in probes:
        restart_alarm()
        log.add(probe.name, _attempt(probe, log.read()))


def restart_alarm() -> None:
    """Restart the probe's time limit. The alarm has no handler, so it ends even a call into C."""
    signal.alarm(PROBE_SECONDS)


def _attempt(probe: Probe, earlier: dict[str, Finding]) -> Finding:
    if probe.needs and not earlier[probe.needs].passed:
        return Finding(Status.SKIPPED, f"needs: {probe.needs}")
    try:
        return probe.run()
    except BuildError as error:
        return Finding(Status.FAILED, error.fault, error.remedy)
    except SimulatorError as error:
        return Finding(Status.FAILED, str(error), probe.remedy)
    except Exception as error:
        return Finding(Status.FAILED, f"{type(error).__name__}: {error}", probe.remedy)
