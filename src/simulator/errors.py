"""The errors that the simulator raises on purpose, each with its command-line exit status."""


class SimulatorError(Exception):
    """A failure whose message says what was asked, what there is, and what to do."""

    exit_status = 1


class InputError(SimulatorError, ValueError):
    """The circuit, a file or an argument is at fault."""

    exit_status = 2


class MachineError(SimulatorError, RuntimeError):
    """The request is valid, but this machine or installation cannot carry it out."""

    exit_status = 3


class OutOfMemoryError(MachineError, MemoryError):
    """The job needs more host or GPU memory than there is."""


class Interrupted(SimulatorError):
    """A job has stopped at its time limit or on a signal, and the same call will go on with it."""

    exit_status = 75
