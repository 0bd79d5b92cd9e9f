"""Cutting a face out in a standard position."""

import cv2
import numpy as np

from edge_runtime.arrays import Array

# Where SFace expects the five landmarks in its 112x112 input.
STANDARD_LANDMARKS = np.array(
    [[38.2946, 51.6963], [73.5318, 51.5014], [56.0252, 71.7366], [41.5493, 92.3655],
     [70.7299, 92.2041]],
    np.float32,
)  # fmt: skip


def similarity(points: Array, targets: Array) -> Array:
    """The (2, 3) rotation, scale and shift that takes `points` closest to `targets`.

    With points as complex numbers this is the least-squares line `target = a * point + b`.
    """
    source, target = points @ np.array([1, 1j]), targets @ np.array([1, 1j])
    centred = source - source.mean()
    a = np.vdot(centred, target) / max(np.vdot(centred, centred).real, 1e-9)
    b = target.mean() - a * source.mean()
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
    return warp(image, similarity(landmarks, STANDARD_LANDMARKS), (112, 112))
