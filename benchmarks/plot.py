"""Draw how many times as fast as each peer the simulator is, from `speed`'s --json files."""

import argparse
import json
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

NAMES = {"custatevec": "cuStateVec", "qsim": "qsim", "lightning": "lightning.qubit"}
STARTS = {"zero": "from |0...0>", "dense": "from a dense state"}
TYPES = {"double": "complex128", "single": "complex64"}


def draw(axes: Axes, reports: list[dict]) -> None:
    """The reports are for one device and the same circuits."""
    series = {
        f"{NAMES[peer]}, {TYPES[report['precision']]}, {STARTS[report['start']]}": [
            record["peers"][peer]["ratio"] for record in report["circuits"]
        ]
        for report in reports
        for peer in report["circuits"][0]["peers"]
        if peer in NAMES
    }
    circuits = [record["circuit"] for record in reports[0]["circuits"]]
    places, width = np.arange(len(circuits)), 0.8 / len(series)
    for index, (label, ratios) in enumerate(series.items()):
        shifted = places + (index - (len(series) - 1) / 2) * width
        bars = axes.bar(shifted, np.subtract(ratios, 1), width, bottom=1, label=label)
        axes.bar_label(bars, [f"{ratio:.1f}" for ratio in ratios], fontsize=7)
    axes.set_yscale("log", base=2)
    axes.yaxis.set_major_formatter("{x:g}×")
    axes.set_xticks(places, circuits, parse_math=False)
    axes.set(title=reports[0]["gpu"] or f"CPU, {reports[0]['threads']} threads", ylabel="speed-up")
    axes.margins(y=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(title="against", fontsize=8, loc="upper left", frameon=False, alignment="left")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reports", nargs="+", type=Path)
    parser.add_argument("--output", type=Path, default="performance.png")
    arguments = parser.parse_args()
    by_device: dict[str | None, list[dict]] = {}
    for path in arguments.reports:
        report = json.loads(path.read_bytes())
        by_device.setdefault(report["gpu"], []).append(report)
    figure = Figure((9, 3.4 * len(by_device)), layout="constrained")
    for row, reports in enumerate(by_device.values(), 1):
        draw(figure.add_subplot(len(by_device), 1, row), reports)
    figure.savefig(arguments.output, dpi=110)
