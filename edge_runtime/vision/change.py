"""Cheap tests of what changed between frames, which spare the networks most of their work."""

from collections.abc import Iterable

import cv2
import numpy as np

from edge_runtime.arrays import Array, unit
from edge_runtime.vision.face import Face

_SCENE_CELLS = (64, 48)
# Grey levels by which a cell must change, and the number of such cells that is motion.
_CELL_CHANGE = 10
_MOVED_CELLS = 4
_FACE_CELLS = 16
# Movement is the change that shifting parts of the face explains, in squared grey levels. By
# chance they also explain up to this share of sensor and codec noise.
_LEAST_MOVEMENT = 0.2
_NOISE_EXPLAINED = 0.08
_SAME_APPEARANCE = 0.75


class Thumbnail:
    """A thumbnail of a whole frame."""

    def __init__(self, frame: Array) -> None:
        self._cell = np.divide(frame.shape[1::-1], _SCENE_CELLS)
        self._cells = _thumbnail(frame, *_SCENE_CELLS)

    def moved_since(self, earlier: "Thumbnail", known: Iterable[Face]) -> bool:
        """Whether anything but the light and the `known` faces has changed."""
        gain = cv2.mean(self._cells)[0] / max(cv2.mean(earlier._cells)[0], 1)
        moved = cv2.absdiff(self._cells, cv2.convertScaleAbs(earlier._cells, alpha=gain))
        for face in known:
            left, top = ((face.centre - face.box[2:]) / self._cell).astype(int).clip(0)
            right, bottom = ((face.centre + face.box[2:]) / self._cell).astype(int).clip(0) + 1
            moved[top:bottom, left:right] = 0
        return bool(np.count_nonzero(moved > _CELL_CHANGE) >= _MOVED_CELLS)


class Glimpse:
    """A face as it was in one frame."""

    def __init__(self, frame: Array, face: Face) -> None:
        self._region = _region(frame, face)
        self._shape = frame.shape
        self._pixels = _sample(frame[self._region])
        self._appearance = _appearance(self._pixels)

    def frozen_in(self, frame: Array) -> bool:
        """Whether that part of the picture is the same, apart from noise and brightness."""
        if frame.shape != self._shape:
            return False
        old, new = (p.astype(np.float32) for p in (self._pixels, _sample(frame[self._region])))
        change = new - old * (new.mean() / max(old.mean(), 1))
        slopes = cv2.Sobel(old + new, -1, 1, 0), cv2.Sobel(old + new, -1, 0, 1)
        explained = sum(np.mean(_blocks(change * s) ** 2 / (_blocks(s * s) + 0.01)) for s in slopes)
        return bool(explained - _NOISE_EXPLAINED * change.var() < _LEAST_MOVEMENT)

    def resembles(self, frame: Array, face: Face) -> bool:
        """False after a sudden change, as when a mask comes off or someone else steps in."""
        appearance = _appearance(_sample(frame[_region(frame, face)]))
        return bool(appearance @ self._appearance > _SAME_APPEARANCE)


def _region(frame: Array, face: Face) -> tuple[slice, slice]:
    left, top, width, height = face.pixels
    left, top = min(left, frame.shape[1] - 1), min(top, frame.shape[0] - 1)
    return slice(max(top, 0), max(top + height, 1)), slice(max(left, 0), max(left + width, 1))


def _sample(image: Array, width: int = _FACE_CELLS, height: int = _FACE_CELLS) -> Array:
    """Sixteen grey pixels for each cell, which costs the same at any resolution."""
    sampled = cv2.resize(image, (4 * width, 4 * height), interpolation=cv2.INTER_NEAREST)
    return cv2.cvtColor(sampled, cv2.COLOR_BGR2GRAY)


def _thumbnail(image: Array, width: int, height: int) -> Array:
    return cv2.resize(_sample(image, width, height), (width, height), interpolation=cv2.INTER_AREA)


def _blocks(values: Array) -> Array:
    return cv2.resize(values, (4, 4), interpolation=cv2.INTER_AREA)


def _appearance(pixels: Array) -> Array:
    cells = cv2.resize(pixels, (_FACE_CELLS, _FACE_CELLS), interpolation=cv2.INTER_AREA).ravel()
    return unit(cells - cells.mean())
