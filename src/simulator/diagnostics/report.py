"""The whole examination, and what it says that the installation can do."""

import sys
import tempfile
import time
from collections.abc import Mapping

from simulator.diagnostics.finding import Finding, Status
from simulator.diagnostics.isolation import PROBE_SECONDS, Log, run_isolated
from simulator.diagnostics.probes import JOB_PROBES, LOCAL_PROBES
from simulator.distributed.launch import Launch

Findings = Mapping[str, Finding]

# For each capability, the probes that must pass, and those that may be skipped but must not fail.
CAPABILITIES = {
    "cuda": (["cuda back end"], ["staged transport"]),
    "mpi": (["MPI library", "MPI binding", "MPI launch"], ["host transport"]),
    "cuda-aware-mpi": (["CUDA-aware MPI"], ["GPU buffers in MPI", "cuda-mpi transport"]),
}


def examine() -> Findings | None:
    """Run all probes. Every rank of a launch calls this, and all but the first get None."""
    launch = Launch.detect()
    with tempfile.TemporaryFile(buffering=0) as file:
        log = Log(file)
        if launch.rank != 0:
            _follow(log, launch.rank)
            return None
        # Without a launcher, MPI can be started afresh in each child.
        restartable = LOCAL_PROBES if launch.launcher else (*LOCAL_PROBES, *JOB_PROBES)
        for probes in (LOCAL_PROBES, restartable):
            while log.pending(probes):
                run_isolated(probes, log)
        if log.pending(JOB_PROBES) and not run_isolated(JOB_PROBES, log):
            for probe in log.pending(JOB_PROBES):
                log.add(probe.name, Finding(Status.SKIPPED, "not reached: the ranks were lost"))
        return log.read()


def _follow(log: Log, rank: int) -> None:
    if not run_isolated(JOB_PROBES, log, head_start=2 * PROBE_SECONDS):
        *_, (name, finding) = log.read().items()
        cause = finding.detail.partition("\n")[0]
        print(f"rank {rank}, {name}: {cause}", file=sys.stderr, flush=True)
        # Leaving now would have the launcher end the first rank before it has reported.
        time.sleep(PROBE_SECONDS + 5)


def obstacle(findings: Findings, capability: str) -> str | None:
    """The probe that stands in the way of a capability, if any does."""
    needed, confirming = CAPABILITIES[capability]
    for name in needed:
        # An MPI that cannot be asked may still prove itself.
        unproven = findings[name].data.get("verdict") == "unknown"
        if not findings[confirming[0] if unproven else name].passed:
            return name
    return next((name for name in confirming if findings[name].status is Status.FAILED), None)
