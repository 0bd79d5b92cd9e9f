"""How far a face is rolled in the picture.

YuNet's landmarks stay level whatever the face does: a roll of 28° reads as 3°. So a small
network, which training.research.roll fits, reads the roll from the directions of the face's edges.
"""

import math
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from edge_runtime.arrays import Array
from edge_runtime.vision.face import Face
from edge_runtime.vision.warp import around

WEIGHTS = Path(__file__).with_name("roll.npz")
# A smaller roll than this costs no accuracy, and is within the reading's error.
LEVEL = 10
# Nobody stands at a door with their head further over than this.
_MOST = 75
_PIXELS = 32
_FACES = 1.0
# 4x4 cells of 12 signed directions, in blocks of 2x2.
_HOG = cv2.HOGDescriptor(
    (_PIXELS, _PIXELS), (16, 16), (8, 8), (8, 8), 12, 1, -1, 0, 0.2, False, 64, True
)


def edges(image: Array, face: Face, roll: float) -> Array:
    """The histograms of gradients in the face, with `roll` undone."""
    # Sampled at twice the size and averaged, which costs the same for a face of any size.
    side = 2 * _PIXELS
    window = cv2.warpAffine(image, around(face, roll, side, _FACES), (side, side))
    grey = cv2.cvtColor(cv2.resize(window, (_PIXELS, _PIXELS)), cv2.COLOR_BGR2GRAY)
    return np.asarray(_HOG.compute(grey))


def read_roll(image: Array, face: Face) -> float:
    """Degrees clockwise, or 0 for a face that is nearly level."""
    roll = face.roll + residual_roll(image, face, face.roll)
    if abs(roll - face.roll) >= LEVEL:
        # The reading is finest near upright.
        roll += residual_roll(image, face, roll)
    return roll if LEVEL <= abs(roll) <= _MOST else 0.0


def residual_roll(image: Array, face: Face, roll: float = 0) -> float:
    """How much further than `roll` the face is rolled: degrees clockwise, from -180 to 180."""
    first, first_bias, second, second_bias = _layers()
    hidden = np.maximum(edges(image, face, roll) @ first + first_bias, 0)
    cosine, sine = (hidden @ second + second_bias).tolist()
    return math.degrees(math.atan2(sine, cosine))


@cache
def _layers() -> list[Array]:
    with np.load(WEIGHTS) as archive:
        return [layer.astype(np.float32) for layer in archive.values()]
