"""A pytest plugin that keeps the ranks in step, and makes one report of all their outcomes."""

import faulthandler
import os
import sys

import numpy as np
import pytest

from simulator.distributed.failure import fail
from simulator.distributed.launch import running_mpi
from simulator.distributed.waiting import wait_until
from simulator.distributed.world import World

# Ranks that have not come this long after another has failed are waiting for it inside the test.
GRACE_SECONDS = 3
# No test takes nearly this long, unless it hangs.
HANG_SECONDS = 120


class Lockstep:
    def __init__(self, world):
        # A communicator of its own still works when a test has left the shared one in disarray.
        self._world = World.of(world.comm.Dup())
        self._stderr = os.dup(2)
        self._failures = []

    def pytest_collectreport(self, report):
        if report.failed:
            self._failures.append(f"{report.nodeid}\n{report.longreprtext}")

    def pytest_collection_finish(self, session):
        self._watch(HANG_SECONDS)
        errors = self._world.gather_all(self._failures)
        lists = self._world.gather_all([item.nodeid for item in session.items])
        for rank, (theirs, tests) in enumerate(zip(errors, lists, strict=True)):
            if tests != lists[0] or bool(theirs) != bool(errors[0]):
                complaint = f"ranks 0 and {rank} have collected different tests."
                pytest.exit(
                    "\n".join([complaint, *errors[0], *theirs]), pytest.ExitCode.INTERRUPTED
                )

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item):
        """Give every rank the worst outcome of any, so that all go on, skip or stop alike."""
        report = yield
        # A rank that is stuck has more to show than those that wait for it here, so it goes first.
        self._watch(HANG_SECONDS + GRACE_SECONDS)
        troubled = self._meet(item, report)
        self._watch(HANG_SECONDS)
        if troubled:
            own = report.longrepr if report.skipped else report.longreprtext
            outcomes, texts = zip(*self._world.gather_all((report.outcome, own)), strict=True)
            if failed := [rank for rank, outcome in enumerate(outcomes) if outcome == "failed"]:
                ranks = ", ".join(map(str, failed))
                report.outcome = "failed"
                report.longrepr = f"failed on rank {ranks}\n\n{texts[failed[0]]}"
                self._failures.append(f"{item.nodeid} {report.longrepr}")
            else:
                report.outcome, report.longrepr = "skipped", texts[outcomes.index("skipped")]
        return report

    def pytest_keyboard_interrupt(self, excinfo):
        if excinfo.type is KeyboardInterrupt:
            fail(lambda: self._say("interrupted"), pytest.ExitCode.INTERRUPTED)

    def pytest_unconfigure(self):
        faulthandler.cancel_dump_traceback_later()

    def _meet(self, item, report):
        """Whether any rank has something other than a pass to tell."""
        troubled = np.array([not report.passed], np.int64)
        request = self._world.comm.Iallreduce(running_mpi().IN_PLACE, troubled)
        if report.passed:
            self._world.wait(request.Test)
        elif not wait_until(request.Test, GRACE_SECONDS if report.failed else HANG_SECONDS / 2):
            last = f"{item.nodeid} {report.outcome}\n\n{report.longreprtext}"
            ending = "The other ranks were still inside that test, so the run ends here."
            fail(lambda: self._say(*self._failures, last, ending), pytest.ExitCode.TESTS_FAILED)
        return bool(troubled[0])

    def _watch(self, seconds):
        """Print this rank's stack and end the job if it gets stuck, even inside MPI or CUDA."""
        faulthandler.dump_traceback_later(seconds, exit=True, file=self._stderr)

    def _say(self, *paragraphs):
        with open(self._stderr, "w", closefd=False) as stream:
            print(*paragraphs, sep="\n\n", file=stream)


def silence(config):
    """To be called before pytest's own plugins are configured, on all ranks but one."""
    sys.stdout = open(os.devnull, "w")  # noqa: SIM115
    config.add_cleanup(sys.stdout.close)
    config.option.xmlpath = None
