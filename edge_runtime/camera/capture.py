"""Live frames from an OpenCV capture, which a USB camera and a network stream share."""

import math
import os
import time
from dataclasses import dataclass

import cv2

from edge_runtime.arrays import Array
from edge_runtime.camera.frames import (
    READ_TIMEOUT_SECONDS,
    Frame,
    Frames,
    prepare_frame,
    stated_pixel_shape,
)
from edge_runtime.errors import FacelatchError
from edge_runtime.settings.camera import CameraSettings

# What was buffered while the stream was probed, or while it stalled, comes in a burst and is old.
_WARM_UP_SECONDS = 1.0
_STALL_SECONDS = 1.5
_MAX_LAG_SECONDS = 3.0
# The camera's clock may run this much slower than ours without being taken for lag.
_DRIFT = 0.002
_IDLE_FPS = 5


@dataclass
class Pace:
    """How many frames a second are wanted. The others are never converted to colour."""

    fps: float
    idle: bool = False

    @property
    def interval(self) -> float:
        return 1 / (min(self.fps, _IDLE_FPS) if self.idle else self.fps)


def usb_frames(settings: CameraSettings, pace: Pace) -> Frames:
    os.environ.setdefault("OPENCV_VIDEOIO_V4L_SELECT_TIMEOUT", str(READ_TIMEOUT_SECONDS))
    # OpenCV does not follow the links in /dev/v4l/by-id on every version.
    capture = cv2.VideoCapture(os.path.realpath(str(settings.source)), cv2.CAP_V4L2)
    try:
        if not capture.isOpened():
            raise FacelatchError(
                f"{settings.source}: the camera cannot be opened. "
                "Check the plug, the video group, and that nothing else uses it."
            )
        capture.set(cv2.CAP_PROP_FRAME_WIDTH, settings.width)
        capture.set(cv2.CAP_PROP_FRAME_HEIGHT, settings.height)
        capture.set(cv2.CAP_PROP_FPS, settings.fps)
        capture.set(cv2.CAP_PROP_BUFFERSIZE, 2)
        yield from captured_frames(capture, str(settings.source), settings, pace)
    finally:
        capture.release()


class Lag:
    """How far behind its own time stamps a camera's frames arrive, compared with their best."""

    def __init__(self) -> None:
        self._best = math.inf
        self._stamp = -math.inf

    def of(self, stamp: float, arrival: float) -> float:
        if stamp <= self._stamp:
            # It has no stamps, or they started again.
            self._best = math.inf
        self._best = min(self._best + _DRIFT * max(stamp - self._stamp, 0), arrival - stamp)
        self._stamp = stamp
        return arrival - stamp - self._best


def captured_frames(
    capture: cv2.VideoCapture,
    label: str,
    settings: CameraSettings,
    pace: Pace,
    *,
    jpegs: bool = False,
) -> Frames:
    """Take every frame, so that none waits in a queue, and convert only those that are due.

    With `jpegs` the capture yields undecoded pictures, whose time stamps FFmpeg made up.
    """
    lag, pixel_shape = Lag(), stated_pixel_shape(capture)
    arrived, gap = time.monotonic(), math.inf
    due = arrived + _WARM_UP_SECONDS
    while capture.grab():
        now = time.monotonic()
        if jpegs and now - arrived > max(2 * gap, _STALL_SECONDS):
            due = now + _WARM_UP_SECONDS
        arrived, gap = now, now - arrived
        behind = 0 if jpegs else lag.of(capture.get(cv2.CAP_PROP_POS_MSEC) / 1000, now)
        if behind > _MAX_LAG_SECONDS:
            raise FacelatchError(
                f"{label}: frames arrive {behind:.0f} s late. "
                "Check the network, or use a smaller or slower stream."
            )
        if now < due:
            continue
        image: Array | None = capture.retrieve()[1]
        if jpegs and image is not None:
            image = cv2.imdecode(image, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION)
        if image is not None:
            yield Frame(prepare_frame(image, settings, pixel_shape), now - behind)
            del image
            # Counted from after the work, so that a slow board still has time to catch up.
            due = max(due + pace.interval, time.monotonic() + pace.interval / 4)
    raise FacelatchError(f"{label}: the camera stopped sending. Check its cable and its power.")
