"""Running all probes, and deriving the installation's capabilities from their findings."""

import signal
import sys
import tempfile
import time
from collections.abc import Mapping

from simulator.diagnostics.finding import Finding, Status
from simulator.diagnostics.isolation import PROBE_SECONDS, Log, Supervisor
from simulator.diagnostics.probes import JOB_PROBES, LOCAL_PROBES, REPORT_PROBES
from simulator.distributed.launch import Launch

Findings = Mapping[str, Finding]

# For each capability, the probes that must pass, and those that may be skipped but must not fail.
CAPABILITIES = {
    "cuda": (["cuda back end"], ["staged transport"]),
    "mpi": (["MPI library", "MPI binding", "MPI launch"], ["host transport"]),
    "cuda-aware-mpi": (["CUDA-aware MPI"], ["GPU buffers in MPI", "cuda-mpi transport"]),
}


def examine(with_scaling: bool = False) -> Findings | None:
    """Run all probes. Every rank of a launch calls this, and all but the first get None."""
    launch = Launch.detect()
    job_probes = JOB_PROBES + REPORT_PROBES * with_scaling
    probes = (*LOCAL_PROBES, *job_probes)
    with tempfile.TemporaryFile(buffering=0) as file:
        log = Log(file)
        supervisor = Supervisor(log)
        while supervisor.run(LOCAL_PROBES):
            pass
        # Only without a launcher can MPI be started afresh in another child.
        while (fatal := supervisor.run(job_probes, talks_to_launcher=True)) and not launch.launcher:
            pass
        for probe in log.pending(probes):
            log.add(probe.name, Finding(Status.SKIPPED, "not reached"))
        findings = log.read()
    if launch.rank == 0:
        return findings
    if fatal or supervisor.terminated:
        if fatal and findings[fatal].data["exit_status"] != -signal.SIGKILL:
            print(f"rank {launch.rank}, {fatal}: {findings[fatal].detail}", file=sys.stderr)
        # Leaving now would have the launcher end the first rank before it has reported.
        time.sleep(PROBE_SECONDS + 5)
    return None


def obstacle(findings: Findings, capability: str) -> str | None:
    """Return the probe whose finding rules out a capability, if there is one."""
    needed, confirming = CAPABILITIES[capability]
    for name in needed:
        # An MPI that cannot be asked may still prove itself.
        unproven = findings[name].data.get("verdict") == "unknown"
        if not findings[confirming[0] if unproven else name].passed:
            return name
    return next((name for name in confirming if findings[name].status is Status.FAILED), None)
