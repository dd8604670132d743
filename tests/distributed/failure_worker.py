"""`failure_worker.py FAULT cli|script FILE`: a run in which rank 1 meets a fault in an exchange."""

import os
import runpy
import signal
import sys
import time

import psutil

import simulator
from simulator.distributed.launch import Launch
from simulator.distributed.links.transport import Transport


def error():
    raise ZeroDivisionError("the planted fault")


def memory():
    raise simulator.OutOfMemoryError("the planted fault")


def leave():
    sys.exit(0)


def kill():
    signal.raise_signal(signal.SIGKILL)


def interrupt():
    signal.raise_signal(signal.SIGINT)


def interrupt_launcher():
    tester = int(os.environ["TESTER_PID"])
    next(p for p in psutil.Process().parents() if p.ppid() == tester).send_signal(signal.SIGINT)
    time.sleep(60)


fault, entry, file = sys.argv[1:]
if Launch.detect().rank == 1:
    Transport.exchange = lambda *arguments: globals()[fault]()
if entry == "cli":
    sys.argv[1:] = ["run", file, "--backend", "cpu"]
    runpy.run_module("simulator", run_name="__main__")
else:
    print(simulator.run(simulator.load(file), backend="cpu").counts)
