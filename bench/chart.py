"""Draws speed against M from the benchmark's JSON. It needs Matplotlib.

tilejit-bench decode mid large wide --json | python bench/chart.py docs/speed.svg
"""

import argparse
import json
import statistics
import sys
from collections import defaultdict
from pathlib import Path

from matplotlib import rcParams
from matplotlib.figure import Figure


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("picture", type=Path)
    picture = parser.parse_args().picture
    reports = [json.loads(line) for line in sys.stdin if line.strip()]
    rows = [row for report in reports for row in report.get("shapes", ()) if "speed" in row]
    if not rows:
        parser.error("standard input has no shapes that were timed against cuBLASLt")

    # The same figures then give the same small file.
    rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tilejit"})
    figure = Figure(figsize=(7, 3.6), layout="constrained")
    axes = figure.subplots()
    by_octave = defaultdict(list)
    for row in rows:
        by_octave[row["m"].bit_length()].append((row["m"], row["speed"]))
    means = [
        [statistics.geometric_mean(values) for values in zip(*points, strict=True)]
        for _, points in sorted(by_octave.items())
    ]
    axes.axhline(1, color="0.5", linewidth=1)
    axes.scatter([r["m"] for r in rows], [r["speed"] for r in rows], s=16, label="one shape")
    axes.plot(*zip(*means, strict=True), color="black", label="geometric mean")
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:.0f}")
    axes.set(xlabel="M", ylabel="speed over cuBLASLt's", title=f"GEMM on an {reports[0]['gpu']}")
    axes.legend(frameon=False)
    figure.savefig(picture, metadata={"Date": None})


if __name__ == "__main__":
    main()
