"""Compiles the stand-in, once for each state of the sources."""

import fcntl
import hashlib
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

from simulator.build_facts import build_facts

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
CPP, OUTPUT = ROOT / "cpp", ROOT / "build" / "stand-in"

REWRITES = {
    # The syntax that macros cannot reach: launches, and shared memory whose size a launch gives.
    r"<<<(.*?)>>>": r" * stand_in::grid(\1)",
    r"extern __shared__ (.*? \w+)\[\]": r"static \1[1 << 17]",
    # So that small batches fill the launcher's ring, and take several launches.
    r"(kRingBytes|kMaxLaunchBytes) = (\d+) << 20": r"\1 = \2 << 11",
}


class NoArchive(Exception):
    """The objects of the installed `_cuda` are not at hand."""


def environment():
    """The variables under which a process finds the stand-in GPUs, which are built if need be."""
    archive = _archive()
    with open(OUTPUT.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        finished = OUTPUT / _digest()
        if not finished.exists():
            _build(archive)
            finished.touch()
    path = [str(HERE / "site"), str(ROOT), os.environ.get("PYTHONPATH")]
    return {"STAND_IN_BUILD": str(OUTPUT), "PYTHONPATH": os.pathsep.join(filter(None, path))}


def _archive():
    """What cmake/HostArchive.cmake left of the build that is installed."""
    for archive in ROOT.glob("build/*/libcuda_host.a"):
        if build_facts().stamp.encode() in archive.read_bytes():
            return archive
    raise NoArchive(
        "the stand-in GPUs need a build with CUDA whose folder is in build/. Use scripts/test.sh."
    )


def _digest():
    """A name for the stand-in's own sources and the installed build, whose stamp covers cpp/."""
    sources = [*HERE.glob("*.cpp"), *HERE.glob("include/**/*.*"), Path(__file__)]
    content = b"".join(path.read_bytes() for path in sorted(sources))
    return hashlib.sha256(content + build_facts().stamp.encode()).hexdigest()


def _build(archive):
    for source, digest in build_facts().sources.items():
        if hashlib.sha256((ROOT / source).read_bytes()).hexdigest() != digest:
            raise RuntimeError(f"{source} has changed since the package was built. Build it again.")
    shutil.rmtree(OUTPUT, ignore_errors=True)
    _copy_rewritten([*CPP.glob("cuda/runtime/*"), *CPP.glob("cuda/kernels/*")])
    # `open_gpu` looks for the driver under this name, and finds the one that is loaded.
    driver = ["-O1", "-fcx-limited-range", "-Wl,-soname,libcuda.so.1"]
    module = ["-Og", "-fopenmp", "-Wl,--whole-archive", archive, "-Wl,--no-whole-archive"]
    compilers = [
        _start("driver", HERE.glob("*.cpp"), driver),
        _start("module", OUTPUT.glob("cuda/runtime/*.cu"), module),
    ]
    if [compiler.wait() for compiler in compilers] != [0, 0]:
        raise RuntimeError("the stand-in did not compile. Does it lack a function of CUDA's?")


def _copy_rewritten(sources):
    texts = {source: source.read_text() for source in sources}
    for pattern, replacement in REWRITES.items():
        old = texts
        texts = {name: re.sub(pattern, replacement, text, flags=re.S) for name, text in old.items()}
        assert texts != old, f"nothing in cpp/cuda/ matches {pattern} any more"
    for source, text in texts.items():
        copy = OUTPUT / source.relative_to(CPP)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(text)


def _start(name, sources, options):
    """Start to build a library, from one unit so that the standard headers are read once."""
    unit = OUTPUT / f"{name}.cpp"
    unit.write_text("".join(f'#include "{source}"\n' for source in sorted(sources)))
    command = [*shlex.split(os.environ.get("CXX", "c++")), "-std=c++20", "-shared", "-fPIC"]
    command += [f"-I{folder}" for folder in (HERE / "include", OUTPUT, CPP)]
    command += ["-include", "cuda_runtime.h", unit, *options, "-o", OUTPUT / f"{name}.so"]
    return subprocess.Popen(command)
