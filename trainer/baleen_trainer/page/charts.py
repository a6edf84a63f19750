"""Charts as inline SVG, in one style. The same data gives the same bytes.

Draw inside `chart()`, then read `.svg`. Nothing here needs a display or touches pyplot's state.
"""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import FuncFormatter

# Okabe and Ito's colours, which stay apart under colour blindness.
BLUE, RED, GREEN, ORANGE, PURPLE, SKY = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#e69f00",
    "#cc79a7",
    "#56b4e9",
)
INK, GREY = "#1f2933", "#8a949e"
PALETTE = (BLUE, RED, GREEN, ORANGE, PURPLE, SKY)

_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "baleen",
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 10,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.prop_cycle": cycler(color=PALETTE),
    "grid.color": "#e6e9ed",
    "legend.frameon": False,
    "legend.fontsize": 9,
}
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))


@dataclass
class Chart:
    axes: Axes
    svg: Markup


@contextmanager
def chart(across: str, up: str, *, width: float = 5.6, height: float = 3.8) -> Iterator[Chart]:
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(width, height), layout="constrained")
        drawn = Chart(figure.add_subplot(xlabel=across, ylabel=up), Markup())
        yield drawn
        buffer = io.StringIO()
        figure.savefig(buffer, format="svg", metadata=_NO_METADATA)
    text = buffer.getvalue()
    drawn.svg = Markup(text[text.index("<svg") :])  # matplotlib has escaped the labels


def percent_ticks() -> FuncFormatter:
    return FuncFormatter(lambda share, _: f"{share * 100:.4g}%")


def count_ticks() -> FuncFormatter:
    return FuncFormatter(lambda count, _: f"{count:,.0f}")
