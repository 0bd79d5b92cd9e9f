"""Cutting a face out in a standard position."""

import cmath
import math

import cv2
import numpy as np

from edge_runtime.arrays import Array
from edge_runtime.vision.face import Face

# Where SFace expects the five landmarks in its 112x112 input.
STANDARD_LANDMARKS = np.array(
    [[38.2946, 51.6963], [73.5318, 51.5014], [56.0252, 71.7366], [41.5493, 92.3655],
     [70.7299, 92.2041]],
    np.float32,
)  # fmt: skip
# The mean level, in the brightest colour, up to which a picture is lifted.
_DIM = 64
_MOST_GAIN = 8
# Pixels of blur for each doubling.
_SMOOTHING = 0.45


def similarity(points: Array, targets: Array) -> Array:
    """The (2, 3) rotation, scale and shift that takes `points` closest to `targets`.

    With points as complex numbers this is the least-squares line `target = a * point + b`.
    """
    source, target = points @ np.array([1, 1j]), targets @ np.array([1, 1j])
    centred = source - source.mean()
    a = np.vdot(centred, target) / max(np.vdot(centred, centred).real, 1e-9)
    b = target.mean() - a * source.mean()
    return np.array([[a.real, -a.imag, b.real], [a.imag, a.real, b.imag]])


def around(face: Face, roll: float, pixels: int, faces: float) -> Array:
    """The transform to a square of `pixels` that is `faces` times the face, with `roll` undone."""
    left, top, width, height = face.box.tolist()
    centre = complex(left + width / 2, top + height / 2)
    a = cmath.rect(pixels / faces / max(width, height), -math.radians(roll))
    b = complex(pixels, pixels) / 2 - a * centre
    return np.array([[a.real, -a.imag, b.real], [a.imag, a.real, b.imag]])


def warp(image: Array, transform: Array, size: tuple[int, int]) -> Array:
    """Apply a (2, 3) transform into `size`, (width, height), without aliasing a large face."""
    step = int(1 / max(np.hypot(*transform[0, :2]), 1e-3))
    if step < 2:
        return cv2.warpAffine(image, transform, size)
    fine = transform * step
    fine[:, 2] += (step - 1) / 2
    enlarged = cv2.warpAffine(image, fine, (size[0] * step, size[1] * step))
    return cv2.resize(enlarged, size, interpolation=cv2.INTER_AREA)


def align(image: Array, landmarks: Array) -> Array:
    """The 112x112 face in the standard position."""
    return lifted(warp(image, similarity(landmarks, STANDARD_LANDMARKS), (112, 112)))


def lifted(picture: Array) -> Array:
    """A dim picture made brighter, and any other as it is.

    The networks lose a face by its grey levels, so in poor light they would lose dark skin first.
    """
    height, width = picture.shape[:2]
    middle = picture[height // 4 : height - height // 4, width // 4 : width - width // 4]
    level = max(cv2.mean(middle))
    if level >= _DIM:
        return picture
    gain = min(_DIM / max(level, 1), _MOST_GAIN)
    # The gain lifts the noise as well, which smoothing takes back.
    sigma = _SMOOTHING * math.log2(gain)
    return cv2.GaussianBlur(cv2.convertScaleAbs(picture, alpha=gain), (5, 5), sigma + 0.01)
