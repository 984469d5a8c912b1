"""One look for every figure."""

import contextlib

import matplotlib
from matplotlib.figure import Figure

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00")  # told apart by the colour-blind
GREY = "#777777"
STYLE = {
    "axes.prop_cycle": matplotlib.cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "font.size": 9,
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "lines.markersize": 4,
}


@contextlib.contextmanager
def panels(path, rows, columns, *, legend=True, **sharing):
    """Yields the axes, and saves the figure with the first panel's legend beside it."""
    with matplotlib.rc_context(STYLE):
        figure = Figure((min(3.4 * columns + 1.2, 11), 2.5 * rows + 0.2), layout="constrained")
        yield figure.subplots(rows, columns, **sharing)
        if legend:
            figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right center")
        figure.savefig(path, dpi=100)


def log_ticks(axis, values):
    axis.set_xscale("log")
    axis.set_xticks(values, map(str, values))
    axis.minorticks_off()
