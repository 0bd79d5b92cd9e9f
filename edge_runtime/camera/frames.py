"""What every kind of camera offers."""

from collections.abc import Generator
from pathlib import Path
from typing import NamedTuple

import cv2

from edge_runtime.arrays import Array
from edge_runtime.settings.camera import PI_CAMERA, CameraSettings

READ_TIMEOUT_SECONDS = 5

_TURNS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}


class Frame(NamedTuple):
    # (height, width, 3) uint8, in BGR order.
    image: Array
    # When it was taken, on the monotonic clock.
    seconds: float


# Opens the camera when first asked, releases it when closed, and raises FacelatchError.
Frames = Generator[Frame, None, None]


def is_recording(source: str) -> bool:
    """A file or a folder, as against a camera, which may be unplugged just now."""
    live = source == PI_CAMERA or "://" in source or source.startswith("/dev/v")
    return not (live or Path(source).is_char_device())


def fitted(image: Array, settings: CameraSettings) -> Array:
    """Shrunk to the shorter side that the settings ask for, and turned upright."""
    wanted = min(settings.width, settings.height)
    # A whole factor is the fast case of INTER_AREA, and what remains is too small to alias.
    if (factor := min(image.shape[:2]) // wanted) >= 2:
        height, width = (side // factor for side in image.shape[:2])
        whole = image[: height * factor, : width * factor]
        image = cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA)
    if (scale := wanted / min(image.shape[:2])) < 1:
        image = cv2.resize(image, None, fx=scale, fy=scale)
    return cv2.rotate(image, _TURNS[settings.rotation]) if settings.rotation else image
