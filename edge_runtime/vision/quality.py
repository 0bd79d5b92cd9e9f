"""What a picture of a face is good for.

Nothing here depends on how bright the skin is, or on its colour. Light is judged on the scene,
and detail and colour are ratios within the face.
"""

import math
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import cv2
import numpy as np

from edge_runtime.arrays import Array, quantile
from edge_runtime.vision.face import Face
from edge_runtime.vision.warp import STANDARD_LANDMARKS, similarity, warp

# How far the nose may stray sideways, in distances between the eyes: a turn of about 60°.
_MAX_TURN = 0.7
# A narrower face has too few pixels to tell people apart.
MIN_FACE_PIXELS = 48
# The face is measured at half its aligned size, between the brows and the chin.
_HALF_SIZE = (56, 56)
_INNER = slice(14, 50), slice(12, 44)
# Rounding and compression lose about this many grey levels, however clean a picture looks.
_LEAST_NOISE = 1.0
_NOISE_PATCH_PIXELS = 48
# Aligning a wider face averages its noise away.
_AVERAGING_WIDTH = 160
# Cancels shading and straight edges, and passes white noise unchanged (Immerkaer, 1996).
_NOISE_KERNEL = np.outer([1, -2, 1], [1, -2, 1]).astype(np.float32) / 6
_MAD_TO_SIGMA = 1.4826
_WHITE = 250
_LEAST_COLOUR = 0.012
# JPEG leaves a tinted picture about this many grey levels of stray colour.
_STRAY_COLOUR = 0.35


class Flaw(StrEnum):
    """Each completes "the picture is ..."."""

    DARK = "too dark"
    NOISY = "too noisy"
    BLURRED = "too blurred"
    GLARE = "overexposed"
    SHADOW = "too deep in shadow to show colour"


class Limits(NamedTuple):
    light: float
    signal_to_noise: float
    sharpness: float
    clipped: float


# Short of this, live faces begin to look fake and residents to be missed.
GOOD = Limits(light=90, signal_to_noise=24, sharpness=0.35, clipped=0.5)
# Short of this, a face matches other bad faces, whoever they belong to, and is not enrolled.
USABLE = Limits(light=36, signal_to_noise=10, sharpness=0.29, clipped=0.6)
# Short of this, recognition fails even against good photos, and for dark skin first.
READABLE = Limits(light=12, signal_to_noise=5.2, sharpness=0, clipped=1)


@dataclass(frozen=True)
class Quality:
    # The grey level, 0-255, of the brightest things in view.
    light: float
    # The noise's standard deviation, in grey levels.
    noise: float
    # Fine detail against coarser: about 0.5 when sharp, 0.25 when blurred.
    sharpness: float
    # The share of the face that is burnt out to white.
    clipped: float
    # Colour that neither shading nor noise explains, as a share of the face's own level.
    colour: float
    # The same share for compression's stray colour, which hides any that is fainter.
    stray_colour: float

    @property
    def signal_to_noise(self) -> float:
        return self.light / self.noise

    @property
    def grey(self) -> bool:
        """Grey, tinted or infrared, or too noisy to tell."""
        return self.colour < _LEAST_COLOUR or self.signal_to_noise < USABLE.signal_to_noise

    @property
    def flaw(self) -> Flaw | None:
        """What keeps this from being a good picture, if anything."""
        hidden = self.grey and self.stray_colour > _LEAST_COLOUR
        return self.short_of(GOOD) or (Flaw.SHADOW if hidden else None)

    def short_of(self, limits: Limits) -> Flaw | None:
        # Compression hides a dim picture's noise, so the light has a limit of its own.
        if self.light < limits.light or self.signal_to_noise < limits.signal_to_noise:
            return Flaw.DARK if self.light < GOOD.light else Flaw.NOISY
        if self.clipped > limits.clipped:
            return Flaw.GLARE
        return Flaw.BLURRED if self.sharpness < limits.sharpness else None


def assess(image: Array, face: Face) -> Quality:
    """The quality of `face` in the whole BGR frame `image`."""
    small = warp(image, similarity(face.landmarks, STANDARD_LANDMARKS / 2), _HALF_SIZE)
    small = small.astype(np.float32)
    grey = cv2.cvtColor(small, cv2.COLOR_BGR2GRAY)
    fine, medium, coarse = (cv2.GaussianBlur(grey, (0, 0), s)[_INNER] for s in (0.5, 1, 2.5))
    sharpness = cv2.meanStdDev(fine - medium)[1] / (cv2.meanStdDev(medium - coarse)[1] + 0.01)
    noise = _noise(image, face)
    colour, stray_colour = _colour(small[_INNER], noise)
    return Quality(
        # A face in a lamp's beam can be the only bright thing in view.
        light=max(_light(image), float(coarse.max())),
        noise=max(noise / max(face.width / _AVERAGING_WIDTH, 1), _LEAST_NOISE),
        sharpness=sharpness.item(),
        clipped=int(np.count_nonzero(grey[_INNER] >= _WHITE)) / fine.size,
        colour=colour,
        stray_colour=stray_colour,
    )


def _light(image: Array) -> float:
    """The level that a tenth of the scene exceeds, which a lamp in view does not move."""
    cells = cv2.resize(image, (32, 24), interpolation=cv2.INTER_NEAREST)
    # Four samples to a cell, so that noise does not pass for light.
    levels = cv2.cvtColor(cv2.resize(cells, (16, 12)), cv2.COLOR_BGR2GRAY).ravel()
    return quantile(levels, 0.9)


def _noise(image: Array, face: Face) -> float:
    """From the camera's own pixels in the middle of the face, since resampling smooths noise."""
    side = _NOISE_PATCH_PIXELS
    patch = cv2.getRectSubPix(image, (side + 1, side + 1), face.centre.round().tolist())
    residue = cv2.filter2D(patch[..., 1], cv2.CV_32F, _NOISE_KERNEL)
    return _MAD_TO_SIGMA * quantile(np.abs(residue).ravel(), 0.5)


def _colour(inner: Array, noise: float) -> tuple[float, float]:
    """The spread of colours off the one line that shading moves them along: true, and stray."""
    patches = cv2.resize(inner, (8, 9), interpolation=cv2.INTER_AREA).reshape(-1, 3)
    mean = patches.mean(axis=0)
    patches -= mean
    second = np.linalg.eigvalsh(patches.T @ patches / len(patches))[1]
    # A patch averages about six pixels each way, and some noise survives that.
    stray = max(noise / 6, _STRAY_COLOUR)
    level = max(float(mean.sum()) / 3, 1)
    return math.sqrt(max(second - stray**2, 0)) / level, _STRAY_COLOUR / level


def turn(face: Face) -> float:
    """How far the head is turned to either side: 0 from the front."""
    left_eye, right_eye, nose, left_lip, right_lip = (complex(*p) for p in face.landmarks.tolist())
    eyes, mouth = (left_eye + right_eye) / 2, (left_lip + right_lip) / 2
    down = mouth - eyes or 1
    return abs(((nose - eyes) / down).imag * down) / max(abs(right_eye - left_eye), 1)


def is_facing(face: Face) -> bool:
    return turn(face) <= _MAX_TURN
