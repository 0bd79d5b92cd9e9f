"""What a picture of a face is good for."""

from dataclasses import dataclass

import cv2
import numpy as np

from edge_runtime.arrays import Array
from edge_runtime.vision.face import Face

# How far the nose may stray sideways, in distances between the eyes: a turn of about 60°.
_MAX_TURN = 0.7
# A narrower face has too few pixels to tell people apart.
MIN_FACE_PIXELS = 48
# A face is soft below this sharpness.
SOFT = 0.33
_INNER = slice(28, 100), slice(24, 88)


@dataclass(frozen=True)
class Quality:
    # Mean grey level, 0-255.
    brightness: float
    # Fine detail against coarser, whatever the light: about 0.5 when sharp, 0.25 when blurred.
    sharpness: float
    # Grey levels of colour that brightness does not explain. A grey or tinted picture has none.
    colour: float


def measure(aligned: Array) -> Quality:
    """The quality of the inner face in a 112x112 aligned picture."""
    grey = cv2.cvtColor(aligned, cv2.COLOR_BGR2GRAY).astype(np.float32)
    fine, medium, coarse = (cv2.GaussianBlur(grey, (0, 0), sigma)[_INNER] for sigma in (1, 2, 5))
    sharpness = cv2.meanStdDev(fine - medium)[1] / (cv2.meanStdDev(medium - coarse)[1] + 0.01)
    # Averaged first, so that sensor noise does not pass for colour.
    patches = cv2.resize(aligned[_INNER].astype(np.float32), (8, 9), interpolation=cv2.INTER_AREA)
    patches = patches.reshape(-1, 3)
    patches -= patches.mean(axis=0)
    second = np.linalg.eigvalsh(patches.T @ patches / len(patches))[1]
    return Quality(cv2.mean(grey[_INNER])[0], sharpness.item(), float(max(second, 0)) ** 0.5)


def turn(face: Face) -> float:
    """How far the head is turned to either side: 0 from the front."""
    left_eye, right_eye, nose, left_lip, right_lip = (complex(*p) for p in face.landmarks.tolist())
    eyes, mouth = (left_eye + right_eye) / 2, (left_lip + right_lip) / 2
    down = mouth - eyes or 1
    return abs(((nose - eyes) / down).imag * down) / max(abs(right_eye - left_eye), 1)


def is_facing(face: Face) -> bool:
    return turn(face) <= _MAX_TURN
