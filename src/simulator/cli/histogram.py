"""The picture that `run --plot` draws."""

import importlib.util
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from simulator.circuit.source_errors import counted
from simulator.cli.report import most_frequent
from simulator.cli.text import printable
from simulator.errors import InputError, MachineError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FORMATS = (".png", ".svg", ".pdf", ".jpg", ".jpeg")
# More bars, or longer labels, could not be read.
_MOST_BARS = 64
_LONGEST_LABEL = 72


def check(path: Path, shots: int) -> None:
    """Refuse before the run what could not be drawn after it."""
    if not shots:
        raise InputError("--plot draws the counts, and --shots 0 gives none. Take some shots.")
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"cannot plot to {path}: its name must end in {', '.join(_FORMATS)}.")
    try:
        with path.open("r+b") if path.exists() else tempfile.TemporaryFile(dir=path.parent):
            pass
    except OSError as error:
        raise InputError(f"cannot plot to {path}: {error.strerror}.") from None
    if not importlib.util.find_spec("matplotlib"):
        raise MachineError("--plot needs matplotlib. Install it, or this package's plot extra.")


def figure_of(counts: dict[str, int], name: str) -> "Figure":
    from matplotlib.figure import Figure

    keys, heights = zip(*sorted(most_frequent(counts, _MOST_BARS)), strict=True)
    half = _LONGEST_LABEL // 2
    labels = [key if len(key) <= _LONGEST_LABEL else f"{key[:half]}…{key[-half:]}" for key in keys]
    inches = (max(6.0, 1.5 + 0.2 * len(keys)), 3.5 + 0.09 * len(labels[0]))
    figure = Figure(figsize=inches, dpi=150, layout="constrained")
    axes = figure.subplots()
    axes.bar(range(len(keys)), heights)
    upright = len(keys) * (len(labels[0]) + 2) > 10 * inches[0]
    axes.set_xticks(range(len(keys)), labels, rotation=90 * upright, family="monospace")
    axes.locator_params(axis="y", integer=True)
    axes.set_title(f"{printable(name)}: {counted(sum(counts.values()), 'shot')}", parse_math=False)
    part = f" (the {len(keys)} most frequent of {len(counts):,})" if len(keys) < len(counts) else ""
    axes.set(xlabel=f"outcome{part}", ylabel="shots")
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def draw(counts: dict[str, int], name: str, path: Path) -> None:
    if not counts:
        raise InputError("postselection has left no shot for --plot to draw. Take more shots.")
    try:
        figure_of(counts, name).savefig(path)
    except OSError as error:
        raise MachineError(f"cannot plot to {path}: {error.strerror}.") from error
