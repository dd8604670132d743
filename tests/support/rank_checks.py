"""Checks that hold on any number of ranks, run in one launch for the `check_on_ranks` fixture.

A check is a function of a back end's name. Each runs twice: with rows dealt out to the ranks where
the engine chooses that, and with every state split.
"""

import importlib
import sys
import warnings
from unittest import mock


def checks_in(module):
    return [check for name, check in vars(module).items() if name.startswith("check_")]


if __name__ == "__main__":
    from simulator.engine import schedule

    module, backend = importlib.import_module(sys.argv[1]), sys.argv[2]
    warnings.filterwarnings("ignore", ".*stand idle")
    for check in checks_in(module):
        check(backend)
        with mock.patch.object(schedule, "_should_deal", return_value=False):
            check(backend)
