"""The one chart: each filter's 1-AUC on each stream."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter

from bench.peers.figures import FLOOR

STYLES = {
    "baleen": ("Baleen", "o", "#0072b2"),
    "bogofilter": ("bogofilter", "s", "#e69f00"),
    "rspamd": ("Rspamd (offline)", "^", "#009e73"),
    "spamassassin": ("SpamAssassin (offline)", "D", "#cc79a7"),
}
SPREAD = 0.12  # Of a row's height, so that ties don't hide each other.


def draw(errors: Mapping[str, Mapping[str, float]], path: Path) -> None:
    figure = Figure(figsize=(8, 4.4), layout="constrained")
    axes = figure.subplots()
    streams = list(errors["baleen"])
    for place, (name, by_stream) in enumerate(errors.items()):
        label, marker, colour = STYLES[name]
        offset = SPREAD * (place - (len(errors) - 1) / 2)
        rows = [row + offset for row in range(len(streams))]
        values = [100 * by_stream[stream] for stream in streams]
        axes.plot(values, rows, marker, color=colour, label=label)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter(FormatStrFormatter("%g"))
    axes.set_xlabel(f"1-AUC, % (lower is better; less than {100 * FLOOR:g} counts as a tie)")
    axes.axvline(100 * FLOOR, color="grey", linestyle=":", linewidth=1)
    axes.set_yticks(range(len(streams)), streams)
    axes.invert_yaxis()
    axes.grid(axis="y", alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=len(errors), frameon=False)
    figure.savefig(path, dpi=110)
