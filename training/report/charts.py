"""The report's charts, as SVG. No user's text is drawn in them."""

import base64
import io
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from edge_runtime.arrays import Array

_OWN, _OTHER = "#1b7f5c", "#b3412e"
# The range of evidence, in decades, that a visit's small chart shows.
_SPARK_RANGE = 10.0
SPARK_SIZE = (180, 40)


def distributions(own: Array, other: Array, threshold: float, axis: str) -> str:
    axes = _axes(axis, "Share")
    bins = np.histogram_bin_edges(np.concatenate([own, other, [threshold]]), 40).tolist()
    for scores, colour, label in ((other, _OTHER, "Somebody else"), (own, _OWN, "The resident")):
        if len(scores):
            weights = np.full(len(scores), 1 / len(scores))
            axes.hist(scores, bins, weights=weights, color=colour, alpha=0.7, label=label)
    axes.axvline(threshold, color="black", linestyle="--", label="Threshold")
    return _address(axes)


def trade_off(own: Array, other: Array, threshold: float, axis: str) -> str:
    """Both error rates as the threshold moves. A score above the threshold is accepted."""
    axes = _axes(axis, "Residents refused")
    own, other = np.sort(own), np.sort(other)

    def rates(at: Array) -> tuple[Array, Array]:
        accepted = 1 - np.searchsorted(other, at, "right") / len(other)
        return accepted, np.searchsorted(own, at, "right") / len(own)

    span = np.linspace(min(own[0], other[0]) - 1e-6, max(own[-1], other[-1]), 400)
    axes.plot(*rates(span), color=_OWN, drawstyle="steps-post", clip_on=False)
    axes.plot(*rates(np.array([threshold])), "ko", label="This bundle", clip_on=False)
    axes.set_xscale("symlog", linthresh=10 ** -np.ceil(np.log10(len(other) + 1)), linscale=0.5)
    axes.set(xlim=(0, 1), ylim=(0, 1))
    return _address(axes)


def spark_points(evidence: Sequence[tuple[int, float]]) -> list[tuple[int, int]]:
    """Evidence over frames as points in a box of `SPARK_SIZE`, with the threshold in the middle."""
    width, height = SPARK_SIZE
    first, span = evidence[0][0], max(evidence[-1][0] - evidence[0][0], 10)
    return [
        (
            round(4 + (frame - first) / span * (width - 8)),
            round(height / 2 - np.clip(value / _SPARK_RANGE, -1, 1) * (height / 2 - 3)),
        )
        for frame, value in evidence
    ]


def _axes(across: str, up: str) -> Axes:
    axes = Figure((4.8, 3.2), layout="constrained").subplots()
    axes.set(xlabel=across, ylabel=up)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _address(axes: Axes) -> str:
    axes.legend(frameon=False)
    buffer = io.BytesIO()
    assert isinstance(axes.figure, Figure)
    axes.figure.savefig(buffer, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
