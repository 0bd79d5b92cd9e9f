"""The first paper's standard face (5.1) and its local areas (3.2)."""

import math

import cv2
import numpy as np

from edge_runtime.arrays import Array
from edge_runtime.vision.warp import STANDARD_LANDMARKS, similarity, warp

# Sizes are (width, height).
FACE_SIZE = (120, 170)
# Subspaces of a few dozen dimensions hold no finer detail than this.
TEXTURE_SIZE = (60, 85)
# SFace's arrangement, enlarged to run from the forehead to the chin.
LANDMARKS = (STANDARD_LANDMARKS - (55.9, 51.6)) * 1.65 + (59.5, 62.0)

# In pixels of the texture: changes of brightness wider than this count as lighting.
_LIGHTING_SIGMA = 6
# Keeps the sensor's noise in a flat region from being amplified.
_NOISE_VARIANCE = 0.05
# Ellipses reach this far past their cells, so that little lies between them.
_OVERLAP = 1.16


def standard_face(image: Array, landmarks: Array, margin: int = 0) -> Array:
    """The grey uint8 face of `FACE_SIZE`, with `margin` more pixels on each side."""
    size = (FACE_SIZE[0] + 2 * margin, FACE_SIZE[1] + 2 * margin)
    warped = warp(image, similarity(landmarks, LANDMARKS + margin), size)
    return cv2.cvtColor(warped, cv2.COLOR_BGR2GRAY)


def texture(face: Array) -> Array:
    """A standard face at `TEXTURE_SIZE`, float32, with local mean 0 and local contrast 1."""
    small = cv2.resize(face, TEXTURE_SIZE, interpolation=cv2.INTER_AREA)
    levels = np.sqrt(small.astype(np.float32))
    detail = levels - _blur(levels)
    evened: Array = detail / np.sqrt(_blur(detail * detail) + np.float32(_NOISE_VARIANCE))
    return evened


def area_masks(n_areas: int, size: tuple[int, int]) -> Array:
    """(n_areas, height * width) bool: ellipses on a grid, in rows. One area is the whole face."""
    width, height = size
    if n_areas == 1:
        return np.ones((1, height * width), bool)
    columns = max(n for n in range(1, math.isqrt(n_areas) + 1) if n_areas % n == 0)
    y, x = np.mgrid[:height, :width].reshape(2, 1, -1) + 0.5
    row, column = np.divmod(np.arange(n_areas)[:, None], columns)
    across = x * columns / width - column - 0.5
    down = y * (n_areas // columns) / height - row - 0.5
    inside: Array = np.hypot(across, down) <= _OVERLAP / 2
    return inside


def _blur(image: Array) -> Array:
    side = 4 * _LIGHTING_SIGMA + 1
    return cv2.GaussianBlur(image, (side, side), _LIGHTING_SIGMA)
