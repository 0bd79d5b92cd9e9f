"""Comparing two views of one place, cell by cell, whatever the light.

A view keeps the edges of a thumbnail: its logarithm, band-passed. Light and exposure multiply a
picture, so the logarithm turns them into a smooth offset, which the band-pass removes.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from edge_runtime.arrays import Array
from edge_runtime.vision.face import Face

# A thumbnail has about this many cells, in the frame's own shape, each of this many pixels a side.
_CELLS = 32 * 24
_CELL_PIXELS = 4
# Added to grey levels before the logarithm, which would otherwise magnify the noise in shadows.
_PEDESTAL = 8.0
_LOGARITHM = np.log(np.arange(256, dtype=np.float32) + _PEDESTAL)
# Edges count as detail from this contrast, plus this many grey levels for noise and compression.
_LEAST_CONTRAST = 0.008
_NOISE_LEVELS = 0.5
_SAME_CORRELATION = 0.6
# The coherence of a cell's gradients, from 0 to 1, above which it shows only straight edges.
_STRAIGHT = 0.7
# Outside these grey levels a camera shows little or nothing.
_DARK, _BLOWN = 14, 247
# The most that a camera may shake, in pixels of the thumbnail: 3% of the view's width.
_SHAKE = 4
_TONES = np.array([[1 / 3, 1 / 3, 1 / 3], [-1, 0, 1], [-0.5, 1, -0.5]], np.float32)
# A person's outline, in face widths from the centre of the face: down, and to either side.
CROWN, CHIN = -1.1, 0.7
HAIR, _SHOULDERS = 0.8, 1.9

# Rows and columns of cells.
Grid = tuple[int, int]


class Comparison(NamedTuple):
    """How a view stands to an earlier one, in masks of cells."""

    # Where the earlier view has detail that would show in the present light.
    expected: Array
    # Where that detail does show.
    confirmed: Array
    # Where nothing has come or gone, be the cell detailed or plain.
    unchanged: Array


@dataclass(frozen=True)
class View:
    # (rows * 4, columns * 4) float32.
    edges: Array
    # The mean of each cell: (rows, columns, 3) float32 BGR.
    colours: Array

    @classmethod
    def of(cls, frame: Array, grid: Grid) -> "View":
        small = thumbnail(frame, grid[0] * _CELL_PIXELS, grid[1] * _CELL_PIXELS)
        logarithm = cv2.LUT(cv2.cvtColor(small, cv2.COLOR_BGR2GRAY), _LOGARITHM)
        edges = cv2.GaussianBlur(logarithm, (5, 5), 0.9) - cv2.GaussianBlur(logarithm, (9, 9), 2)
        return cls(edges, thumbnail(small, *grid).astype(np.float32))

    @property
    def grid(self) -> Grid:
        return self.colours.shape[0], self.colours.shape[1]

    @cached_property
    def levels(self) -> Array:
        return cv2.cvtColor(self.colours, cv2.COLOR_BGR2GRAY)

    @cached_property
    def tones(self) -> Array:
        """The logarithms of brightness, of red over blue, and of green over both."""
        return cv2.transform(np.log(self.colours + _PEDESTAL), _TONES)

    @cached_property
    def contrast(self) -> Array:
        contrast: Array = np.sqrt(self._around(self.edges * self.edges))
        return contrast

    @cached_property
    def least_contrast(self) -> Array:
        least: Array = _LEAST_CONTRAST + _NOISE_LEVELS / (self.levels + _PEDESTAL)
        return least

    @cached_property
    def detailed(self) -> Array:
        detailed: Array = self.contrast > self.least_contrast
        return detailed

    @cached_property
    def intricate(self) -> Array:
        """Cells whose edges run in more than one direction."""
        across, down = cv2.Sobel(self.edges, -1, 1, 0), cv2.Sobel(self.edges, -1, 0, 1)
        xx, yy, xy = (self._around(p) for p in (across * across, down * down, across * down))
        intricate: Array = np.hypot(xx - yy, 2 * xy) < _STRAIGHT * (xx + yy)
        return intricate

    @property
    def dark(self) -> Array:
        return self.levels < _DARK

    @property
    def blown(self) -> Array:
        return self.levels > _BLOWN

    def compared(self, now: "View") -> "Comparison":
        then, contrast = self.contrast, now.contrast
        least = np.maximum(self.least_contrast, now.least_contrast)
        shared = self._around(self.edges * now.edges)
        expected = then > least
        agrees = expected & (shared > _SAME_CORRELATION * then * contrast) & (contrast > least / 2)
        # One cell alone agrees by chance too often.
        neighbours = cv2.boxFilter(agrees.view(np.uint8), -1, (3, 3), normalize=False)
        quiet = then**2 + contrast**2 - 2 * shared < 2 * least**2
        return Comparison(expected, agrees & (neighbours >= 4), agrees | quiet)

    def patched(self, other: "View", cells: Array) -> "View":
        """This view, with those cells taken from `other`."""
        return View(
            np.where(pixels_of(cells), other.edges, self.edges),
            np.where(cells[..., None], other.colours, self.colours),
        )

    def steadied(self, known: "View") -> "View":
        """This view, shifted to undo the camera's shake since `known`."""
        # Squashed, so that the visitor's strong outline does not outvote the doorway.
        now, then = (np.clip(view.edges, -0.03, 0.03) for view in (self, known))
        fits = cv2.matchTemplate(now, then[_SHAKE:-_SHAKE, _SHAKE:-_SHAKE], cv2.TM_CCORR)
        across, down = cv2.minMaxLoc(cv2.resize(fits, None, None, 3, 3, cv2.INTER_CUBIC))[3]
        shift = np.array([[1, 0, _SHAKE - (across - 1) / 3], [0, 1, _SHAKE - (down - 1) / 3]])
        return View(cv2.warpAffine(self.edges, shift, self.edges.shape[::-1]), self.colours)

    def _around(self, pixels: Array) -> Array:
        """The mean over each cell and, with less weight, its neighbours."""
        return cv2.GaussianBlur(thumbnail(pixels, *self.grid), (3, 3), 0.6)


def grid_for(frame: Array) -> Grid:
    rows = min(max(round(math.sqrt(_CELLS * frame.shape[0] / frame.shape[1])), 6), _CELLS // 6)
    return rows, round(_CELLS / rows)


def pixels_of(cells: Array) -> Array:
    return cells.repeat(_CELL_PIXELS, 0).repeat(_CELL_PIXELS, 1)


def thumbnail(image: Array, rows: int, columns: int) -> Array:
    """Each pixel is the mean of sixteen, which costs the same for any camera."""
    return cv2.resize(cv2.resize(image, (2 * columns, 2 * rows)), (columns, rows))


def places(frame: Array, grid: Grid, face: Face) -> tuple[Array, Array]:
    """How far each column is from the face's centre, and each row below it, in face widths."""
    (rows, columns), (height, width) = grid, frame.shape[:2]
    x, y = face.centre.tolist()
    across = (np.arange(0.5, columns) * (width / columns) - x) / face.width
    down = (np.arange(0.5, rows) * (height / rows) - y) / face.width
    return across[None], down[:, None]


def people(frame: Array, grid: Grid, faces: Iterable[Face]) -> Array:
    """The cells that the owners of these faces hide: head, hair, and all from the shoulders on."""
    cells = np.zeros(grid, bool)
    for face in faces:
        across, down = places(frame, grid, face)
        cells |= np.abs(across) < np.where(down > CHIN, _SHOULDERS, np.where(down > CROWN, HAIR, 0))
    return cells
