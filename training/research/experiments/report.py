"""An experiment's results: Markdown tables and PNG plots."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from edge_runtime.arrays import Array

_RANKS_SHOWN = 10
_MARKERS = "osv^"


@dataclass(frozen=True)
class Table:
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str | float]]

    def markdown(self) -> str:
        cells = [[c if isinstance(c, str) else f"{c:.1f}" for c in row] for row in self.rows]
        widths = [max(map(len, column)) for column in zip(self.headings, *cells, strict=True)]
        lines = [
            "| " + " | ".join(c.ljust(width) for c, width in zip(row, widths, strict=True)) + " |"
            for row in [self.headings, ["-" * width for width in widths], *cells]
        ]
        return "\n".join([f"### {self.title}", "", *lines, ""])


@dataclass
class Report:
    tables: list[Table]
    plots: dict[str, bytes] = field(default_factory=dict)


def plot_match_curves(panels: Mapping[str, Mapping[str, Array]]) -> bytes:
    figure, axes = _panels(panels, "Rank", "Cumulative match (%)")
    for panel, curves in zip(axes, panels.values(), strict=True):
        for marker, (label, curve) in zip(_MARKERS, curves.items(), strict=False):
            shown = curve[:_RANKS_SHOWN]
            panel.plot(
                np.arange(len(shown)) + 1, shown, marker=marker, label=label, fillstyle="none"
            )
    return _png(figure)


def plot_occlusion(sides: Sequence[int], panels: Mapping[str, Mapping[str, Array]]) -> bytes:
    """Each curve is (n_sides, n_repeats); the bars are one deviation."""
    figure, axes = _panels(panels, "Side of the square (pixels)", "Rank 1 (%)")
    for panel, curves in zip(axes, panels.values(), strict=True):
        for marker, (label, rates) in zip(_MARKERS, curves.items(), strict=False):
            mean, deviation = rates.mean(axis=1), rates.std(axis=1)
            panel.errorbar(sides, mean, deviation, marker=marker, label=label, fillstyle="none")
    return _png(figure)


def _panels(panels: Mapping[str, object], across: str, up: str) -> tuple[Figure, list[Axes]]:
    figure = Figure((3.4 * len(panels), 3.2), layout="constrained")
    axes = list(figure.subplots(1, len(panels), sharey=True, squeeze=False)[0])
    for panel, title in zip(axes, panels, strict=True):
        panel.set(title=title.upper(), xlabel=across)
        panel.grid(alpha=0.3)
    axes[0].set_ylabel(up)
    return figure, axes


def _png(figure: Figure) -> bytes:
    figure.axes[0].legend()
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=90, metadata={"Software": None})
    return buffer.getvalue()
