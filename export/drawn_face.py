"""A face that is nobody's, on which exported networks are checked."""

import cv2
import numpy as np

from edge_runtime.arrays import Array
from edge_runtime.vision.warp import STANDARD_LANDMARKS


def drawn_face() -> Array:
    """112x112 BGR, with its features at the standard landmarks."""
    image = np.full((112, 112, 3), (150, 140, 120), np.uint8)

    def blot(centre: Array, radii: tuple[int, int], colour: tuple[int, int, int]) -> None:
        cv2.ellipse(image, np.rint(centre).astype(int).tolist(), radii, 0, 0, 360, colour, -1)

    left_eye, right_eye, nose, left_lip, right_lip = STANDARD_LANDMARKS
    blot(np.array([56, 42]), (45, 46), (35, 45, 60))
    blot(np.array([56, 62]), (39, 52), (125, 150, 200))
    for eye in (left_eye, right_eye):
        blot(eye, (11, 7), (100, 120, 165))
        blot(eye - (0, 10), (11, 2), (45, 55, 75))
        blot(eye, (7, 3), (200, 205, 215))
        blot(eye, (3, 3), (35, 35, 45))
    blot(nose + np.array([0, 4]), (9, 3), (80, 95, 145))
    blot(nose - (0, 6), (3, 9), (150, 175, 225))
    blot((left_lip + right_lip) / 2, (15, 4), (85, 85, 160))
    return cv2.GaussianBlur(image, (0, 0), 1.2)
