"""Finding the border of a picture that is held in front of the doorway.

People have no long straight edges, and the doorway's own are known.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from edge_runtime.arrays import Array
from edge_runtime.vision.face import Face

_PIXELS_PER_CELL = 8
# An edge is followed for this many face widths, and for at least this many cells.
_LENGTH_FACES = 1.5
_LEAST_LENGTH_CELLS = 9
# The share of an edge that must lie in cells that have changed.
_NEW = 0.4
_LEAN = math.radians(15)
# The least step, as Sobel's filter gives it: four times the difference in grey levels.
_LEAST_STEP = 8
# How much of that length must be straight, by distance from the face's centre in its widths.
# Hair and cheeks can be nearly straight.
_STRAIGHT = ((0.5, 0.9), (0.95, 0.8))


class Border(NamedTuple):
    """Distances from the face's centre, in its widths. Infinite where there is no edge."""

    left: float
    right: float
    top: float

    @property
    def sides(self) -> int:
        return sum(map(math.isfinite, self))


def find_border(frame: Array, face: Face, familiar: Array) -> Border:
    """The nearest straight edges around the face, outside the `familiar` cells."""
    size = familiar.shape[1] * _PIXELS_PER_CELL, familiar.shape[0] * _PIXELS_PER_CELL
    small = cv2.resize(frame, size)
    new = cv2.resize((~familiar).view(np.uint8), size, interpolation=cv2.INTER_NEAREST)
    x, y = (face.centre * size / frame.shape[1::-1]).tolist()
    width = face.width * size[0] / frame.shape[1]
    half = max(_LENGTH_FACES * width, _LEAST_LENGTH_CELLS * _PIXELS_PER_CELL) / 2
    rows, columns = (slice(max(round(at - half), 0), max(round(at + half), 1)) for at in (y, x))
    beside = _upright_edges(small[rows], new[rows], x, width)
    above = np.s_[: max(round(y), 1), columns]
    over = _upright_edges(small[above].swapaxes(0, 1), new[above].T, y, width)
    left, right, top = (float(d[d > 0].min(initial=math.inf)) for d in (-beside, beside, -over))
    return Border(left, right, top)


def _upright_edges(strip: Array, new: Array, centre: float, width: float) -> Array:
    """Where edges run down the whole strip, in face widths from `centre`."""
    if not strip.size:
        return np.empty(0)
    steps = cv2.convertScaleAbs(cv2.Sobel(cv2.blur(strip, (1, 3)), cv2.CV_16S, 1, 0))
    steps = np.maximum.reduce(cv2.split(steps))
    ridges = (steps > _LEAST_STEP) & (steps == cv2.dilate(steps, np.ones((1, 5), np.uint8)))
    # Only to save time: nothing counts in the face itself, or far from any change.
    ridges[:, max(round(centre - 0.45 * width), 0) : max(round(centre + 0.45 * width), 0)] = False
    near_change = cv2.dilate(new, np.ones((_PIXELS_PER_CELL * 2 + 1, 9), np.uint8))
    edges = cv2.dilate(ridges & near_change, np.ones((1, 2), np.uint8))
    least = round(_STRAIGHT[-1][1] * len(strip))
    lines = cv2.HoughLinesWithAccumulator(
        edges, 1, math.radians(1.25), least, min_theta=-_LEAN, max_theta=_LEAN
    )
    if lines is None:
        return np.empty(0)
    offsets, angles, votes = lines.reshape(-1, 3).T
    rows = np.linspace(0, len(strip) - 1, 9).astype(int)[:, None]
    columns = (offsets - rows * np.sin(angles)) / np.cos(angles)
    is_new = new[rows, columns.clip(0, new.shape[1] - 1).astype(int)].mean(axis=0) > _NEW
    at: Array = (columns[4] - centre) / width
    straight = [(abs(at) > far) & (votes > share * len(strip)) for far, share in _STRAIGHT]
    found: Array = at[is_new & np.logical_or.reduce(straight)]
    return found
