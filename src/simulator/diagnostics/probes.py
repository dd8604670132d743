"""Every probe, in running order. As a program, this is the child of `isolation.Supervisor`."""

import sys
from collections.abc import Callable
from importlib import import_module

from simulator.build_facts import REBUILD
from simulator.diagnostics import gpu_stack, installation, mpi_stack
from simulator.diagnostics.finding import Finding, Probe
from simulator.diagnostics.isolation import Log, run_here

_CHECK_DRIVER = "Run `nvidia-smi`. If that fails too, reboot or reinstall the driver."
_CHECK_GPU_STACK = "Mend what is reported for the CUDA kernels, the driver, the GPUs and CuPy."
_CHECK_NETWORK = (
    "Try `mpirun -np 2 python -m mpi4py.bench ringtest`; if that fails, repair the MPI."
)
_NAME_TRANSPORT = "Name a transport that works with `--transport`."
_AVOID_CUDA_MPI = "This MPI cannot be trusted with GPU memory. Use `--transport peer` or `staged`."


def _live(name: str, *arguments: str) -> Callable[[], Finding]:
    """Return a probe of `live`, imported only as it runs, since that needs the compiled parts."""
    return lambda: getattr(import_module("simulator.diagnostics.live"), name)(*arguments)


# These concern one node and do not start MPI. The report shows the first rank's.
LOCAL_PROBES = (
    Probe("system", installation.system, "Reinstall Python."),
    Probe("package", installation.package, REBUILD),
    Probe("dependencies", installation.dependencies, "Install into a new virtual environment."),
    Probe("CPU kernels", installation.cpu_kernels, REBUILD, needs="package"),
    Probe("CUDA kernels", installation.cuda_kernels, REBUILD, needs="package"),
    Probe("MPI bindings", installation.mpi_bindings, REBUILD, needs="package"),
    Probe("driver", gpu_stack.driver, _CHECK_DRIVER),
    Probe("GPUs", gpu_stack.gpus, _CHECK_DRIVER),
    Probe("CuPy", gpu_stack.cupy, "Reinstall the CuPy for your CUDA; see LD_LIBRARY_PATH too."),
    Probe(
        "cuQuantum",
        gpu_stack.cuquantum,
        "Reinstall cuquantum-python-cu12 or -cu13 for CuPy's CUDA.",
    ),
)

# All ranks run these together. Under mpirun a crash ends them all, so the riskiest come last.
JOB_PROBES = (
    Probe(
        "MPI library",
        mpi_stack.library,
        "Load your site's MPI module, or run `pip install mpich`. Check MPI4PY_LIBMPI too.",
    ),
    Probe("MPI binding", mpi_stack.binding, REBUILD, needs="MPI library"),
    Probe(
        "MPI launch",
        mpi_stack.launch,
        "Launch with this library's own mpirun, on a compute node: login nodes may forbid MPI.",
        needs="MPI library",
    ),
    Probe("CUDA-aware MPI", mpi_stack.awareness, _AVOID_CUDA_MPI, needs="MPI launch"),
    Probe("cpu back end", _live("backend", "cpu"), REBUILD, needs="CPU kernels"),
    Probe("ranks", _live("ranks"), _CHECK_GPU_STACK, needs="cpu back end"),
    Probe("host transport", _live("transport", "cpu", "staged"), _CHECK_NETWORK, "ranks"),
    Probe("cuda back end", _live("backend", "cuda"), _CHECK_GPU_STACK, needs="ranks"),
    *(
        Probe(
            name,
            _live(name.lower()),
            "Install the extra `cuda12` or `cuda13` again.",
            "cuda back end",
        )
        for name in ("cuBLAS", "cuSOLVER")
    ),
    Probe(
        "custatevec back end",
        _live("backend", "custatevec"),
        "Use the cuda back end, or reinstall cuquantum-python-cu12 or -cu13 for CuPy's CUDA.",
        needs="cuda back end",
    ),
    *(
        Probe(f"{name} transport", _live("transport", "cuda", name), remedy, "cuda back end")
        for name, remedy in [
            ("staged", _CHECK_NETWORK),
            ("peer", "Use `--transport staged`. In a container, try `--ipc host`."),
            ("nccl", "Set NCCL_DEBUG=WARN to see why, or name another transport."),
        ]
    ),
    Probe("GPU buffers in MPI", _live("gpu_buffers"), _AVOID_CUDA_MPI, needs="cuda back end"),
    Probe(
        "cuda-mpi transport",
        _live("transport", "cuda", "cuda-mpi"),
        _AVOID_CUDA_MPI,
        needs="GPU buffers in MPI",
    ),
    Probe("auto transport", _live("transport", "cuda", "auto"), _NAME_TRANSPORT, "cuda back end"),
    Probe("links", _live("links"), _NAME_TRANSPORT, "host transport"),
)

# These take minutes, so they run only for a report.
REPORT_PROBES = (
    Probe(
        "scaling", _live("scaling"), "Send us this report, and say what else was running.", "ranks"
    ),
)


def main() -> None:
    descriptor, *names = sys.argv[1:]
    probes = [probe for probe in LOCAL_PROBES + JOB_PROBES + REPORT_PROBES if probe.name in names]
    with open(int(descriptor), "r+b", buffering=0) as file:
        run_here(probes, Log(file))


if __name__ == "__main__":
    main()
