"""Localization error, and the faces that it could have produced (first paper, 3.1)."""

from dataclasses import dataclass

import cv2
import numpy as np

from edge_runtime.arrays import Array
from edge_runtime.methods.standard_face import FACE_SIZE, LANDMARKS, standard_face, texture
from edge_runtime.vision.face import Face
from edge_runtime.vision.warp import similarity

# A patch is a standard face with this many more pixels on each side, for warps to reach into.
MARGIN = 20


def cut_patch(image: Array, face: Face) -> Array:
    return standard_face(image, face.landmarks, MARGIN)


def pad_face(face: Array) -> Array:
    """A patch for a standard face whose surroundings are unknown."""
    return cv2.copyMakeBorder(face, MARGIN, MARGIN, MARGIN, MARGIN, cv2.BORDER_REPLICATE)


def inner_face(patch: Array) -> Array:
    return patch[MARGIN:-MARGIN, MARGIN:-MARGIN]


def eye_error(landmarks: Array, true_eyes: Array) -> Array:
    """(4,): the found eyes less the true ones, image-left first, in standard-face pixels."""
    linear = similarity(landmarks, LANDMARKS)[:, :2]
    error: Array = ((landmarks[:2] - true_eyes) @ linear.T).ravel()
    return error


@dataclass(frozen=True, eq=False)
class LocalizationError:
    """A Gaussian over `eye_error`. Its mean is left out: enrolment and the door share it."""

    covariance: Array

    def warps(self, patch: Array, count: int, random: np.random.Generator) -> Array:
        """`count` textures of the face in `patch`, each cut out with another error."""
        eyes = LANDMARKS[:2]
        errors = random.multivariate_normal(np.zeros(4), self.covariance, count).reshape(-1, 2, 2)
        transforms = (similarity(eyes + MARGIN + error, eyes) for error in errors)
        return np.array([
            texture(cv2.warpAffine(patch, transform, FACE_SIZE, borderMode=cv2.BORDER_REPLICATE))
            for transform in transforms
        ])  # fmt: skip
