"""Doorways, visitors and held-up pictures, made from clips that never show an empty view."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from benchmarks.scenes import pasted
from edge_runtime.arrays import Array
from edge_runtime.vision.face import Face, Localizer
from edge_runtime.vision.photo import find_in_photo

# A frame, and its faces with the most prominent first.
Shot = tuple[Array, list[Face]]

# Gains of blue, green and red. Pink is what a camera with no infrared filter shows.
CASTS = {"warm": (0.55, 0.85, 1.12), "cold": (1.15, 0.95, 0.65), "pink": (1.0, 0.75, 1.15)}


def shots(localizer: Localizer, frames: Iterable[Array]) -> list[Shot]:
    """Those of the frames that show a face."""
    return [(frame, faces) for frame in frames if (faces := find_in_photo(localizer, frame))]


def lit(frame: Array, gains: float | Sequence[float] | Array) -> Array:
    """`gains` is one for all, one for each colour, or a column with one for each x."""
    row = np.broadcast_to(np.asarray(gains, np.float32), frame.shape[1:]).ravel()
    return cv2.convertScaleAbs(frame.reshape(len(frame), -1) * row).reshape(frame.shape)


def emptied(frame: Array, faces: Sequence[Face]) -> Array:
    """The frame with its people painted out, and blur in their place."""
    mask = np.maximum.reduce([_outline(frame, face, 0.8, 1.9) for face in faces])
    small = cv2.resize(frame, None, fx=1 / 8, fy=1 / 8, interpolation=cv2.INTER_AREA)
    holes = cv2.dilate(cv2.resize(mask, small.shape[1::-1]), np.ones((3, 3), np.uint8))
    filled = cv2.blur(cv2.inpaint(small, holes, 3, cv2.INPAINT_TELEA), (3, 3))
    return _blended(frame, cv2.resize(filled, frame.shape[1::-1]), mask, 15)


def lead_in(doorway: Array, count: int) -> list[Array]:
    """The empty doorway, flickering a little, since no camera sends one frame twice."""
    return [lit(doorway, 1 + index % 2 / 100) for index in range(count)]


def standing_in(doorway: Array, frame: Array, face: Face, shoulders: float = 1.6) -> Array:
    """The head and shoulders from a frame of the same size, in front of another doorway."""
    return _blended(doorway, frame, _outline(frame, face, 0.62, shoulders), 9)


def held_up(
    doorway: Array,
    frame: Array,
    face: Face,
    share: float = 1,
    place: tuple[float, float] = (0.5, 1),
) -> tuple[Array, Face]:
    """A perfect picture of `frame` over that share of the view, and where its face then is.

    `place` runs from (0, 0), at the top left, to (1, 1).
    """
    view = np.array(doorway.shape[1::-1])
    size = (view * share**0.5).astype(int)
    scale = float((size / frame.shape[1::-1]).max()) * 1.005
    picture, face = cv2.resize(frame, None, fx=scale, fy=scale), face.moved(scale)
    left, top = np.clip(face.centre - size / 2, 0, picture.shape[1::-1] - size).astype(int)
    x, y = ((view - size) * place).astype(int)
    shown = pasted(doorway, picture[top : top + size[1], left : left + size[0]], x, y)
    return shown, face.moved(1, (x - left, y - top))


def raised(doorway: Array, pictures: Sequence[Array], steps: int) -> list[Array]:
    """Pictures that fill the view, the first `steps` of them still on their way up."""
    return [
        pasted(doorway, picture, 0, len(doorway) * max(steps - step, 0) // (steps + 1))
        for step, picture in enumerate(pictures)
    ]


def _outline(frame: Array, face: Face, head: float, shoulders: float) -> Array:
    """A mask of a person. `head` and `shoulders` are half widths, in faces."""
    mask, width = np.zeros(frame.shape[:2], np.uint8), face.width
    x, y = face.centre.tolist()
    axes = round(head * width), round((head + 0.27) * width)
    cv2.ellipse(mask, (round(x), round(y - 0.1 * width)), axes, 0, 0, 360, (255,), cv2.FILLED)
    right = np.array([(0.7 * head, 0.45), (0.85 * shoulders, 1), (1.1 * shoulders, 9)])
    body = np.vstack([right, right[::-1] * (-1, 1)]) * width + (x, y)
    cv2.fillPoly(mask, [body.astype(np.int32)], (255,))
    return mask


def _blended(back: Array, front: Array, mask: Array, softness: int) -> Array:
    weights = cv2.blur(mask, (softness, softness)).astype(np.float32) / 255
    return cv2.blendLinear(front, back, weights, 1 - weights)
