"""Run a benchmark. `python -m benchmarks NAME --help` lists its options."""

import argparse
import ast
import functools
import importlib
import sys
from pathlib import Path

import simulator
from simulator.cli.text import note
from simulator.distributed.failure import fail


def summaries() -> dict[str, str]:
    """Return each benchmark's first line, without importing it: its peers may not be installed."""
    paths = sorted(Path(__file__).parent.glob("[!_]*.py"))
    docstrings = {path.stem: ast.get_docstring(ast.parse(path.read_text())) for path in paths}
    return {name: (text or "").partition("\n")[0] for name, text in docstrings.items()}


def main() -> int | None:
    benchmarks = summaries()
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="\n".join(f"{name:14} {summary}" for name, summary in benchmarks.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("name", metavar="NAME", choices=benchmarks, help="one of those below")
    name = parser.parse_args(sys.argv[1:2] or ["--help"]).name
    sys.argv[:2] = [f"{parser.prog} {name}"]
    return importlib.import_module(f"benchmarks.{name}").main()


if __name__ == "__main__":
    try:
        sys.exit(main())
    except simulator.SimulatorError as error:
        fail(functools.partial(note, "error", error), error.exit_status)
