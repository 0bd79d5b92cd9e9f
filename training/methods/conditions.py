"""Ways to spoil an aligned face as real doors do. Each makes strangers look more alike."""

from collections.abc import Callable

import cv2
import numpy as np

from edge_runtime.arrays import Array

Condition = Callable[[Array, np.random.Generator], Array]

_MASK = np.array([[56, 60], [92, 72], [94, 92], [76, 114], [36, 114], [18, 92], [20, 72]])
_MASK_COLOURS = ((235, 235, 235), (225, 195, 150), (35, 30, 30))


def masked(face: Array, random: np.random.Generator) -> Array:
    outline = (_MASK + random.integers(-3, 4, 2)).astype(np.int32)
    return cv2.fillPoly(face.copy(), [outline], _MASK_COLOURS[random.integers(3)], cv2.LINE_AA)


def in_sunglasses(face: Array, random: np.random.Generator) -> Array:
    covered, shade = face.copy(), (int(random.integers(10, 50)),) * 3
    for across in (37, 75):
        cv2.ellipse(covered, (across, 53), (17, 12), 0, 0, 360, shade, -1, cv2.LINE_AA)
    return covered


def dark(image: Array, random: np.random.Generator) -> Array:
    return _pixels(image * random.uniform(0.1, 0.3) + random.normal(0, 4, image.shape))


def blurred(image: Array, random: np.random.Generator) -> Array:
    return cv2.GaussianBlur(image, (0, 0), random.uniform(2, 4))


def harsh_grey(image: Array, random: np.random.Generator) -> Array:
    """A cheap grey camera, with the light from one side."""
    grey = cv2.GaussianBlur(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), (0, 0), 1.0)
    across = np.linspace(-1, 1, grey.shape[1]) * random.choice([-1, 1])
    light = 0.95 + 0.65 * np.tanh(4 * across)
    lit = 255 * (grey / 255 * light) ** 1.4 + random.normal(0, 4, grey.shape)
    return cv2.cvtColor(_pixels(lit), cv2.COLOR_GRAY2BGR)


def side_lit(face: Array, random: np.random.Generator) -> Array:
    """A grey camera and one lamp, which shades a relief of a head and casts the nose's shadow."""
    down, across = np.mgrid[:112, :112].astype(np.float32)

    def bump(x: float, y: float, width: float, height: float) -> Array:
        shape: Array = np.exp(-(((across - x) / width) ** 2) - ((down - y) / height) ** 2)
        return shape

    head = np.sqrt(np.maximum(1 - ((across - 56) / 48) ** 2 - ((down - 58) / 80) ** 2, 0.01))
    relief = 46 * head + 16 * bump(56, 68, 7, 13) - 6 * (bump(38, 51, 10, 7) + bump(74, 51, 10, 7))
    angle = np.radians(random.uniform(45, 80))
    falls, leans = np.gradient(relief)
    facing = np.maximum(np.cos(angle) + leans * np.sin(angle), 0) / np.sqrt(1 + leans**2 + falls**2)
    above_ray = relief + across / np.tan(angle)
    unshaded = np.maximum.accumulate(above_ray, axis=1) - above_ray < 0.5
    light = cv2.GaussianBlur(facing * unshaded, (0, 0), 1.5) + random.uniform(0.03, 0.15)
    grey = cv2.cvtColor(face, cv2.COLOR_BGR2GRAY)
    exposure = 200 / max(grey[30:100, 30:82].mean(), 20)
    lit = grey * light * exposure + random.normal(0, 2, grey.shape)
    return cv2.cvtColor(_pixels(lit), cv2.COLOR_GRAY2BGR)


# What a poor camera does to everybody, at enrolment too.
CAMERAS: tuple[Condition, ...] = (dark, blurred, harsh_grey, side_lit)
CONDITIONS: tuple[Condition, ...] = (masked, in_sunglasses, *CAMERAS)


def _pixels(values: Array) -> Array:
    return np.clip(values, 0, 255).astype(np.uint8)
