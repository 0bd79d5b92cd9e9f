"""USB cameras, network streams and recordings, through OpenCV."""

import math
import os
import re
import time
from pathlib import Path

import cv2

from edge_runtime.camera.frames import (
    READ_TIMEOUT_SECONDS,
    Frame,
    Frames,
    prepare_frame,
    stated_pixel_shape,
)
from edge_runtime.camera.recordings import read_frames
from edge_runtime.errors import FacelatchError
from edge_runtime.limits import MIB
from edge_runtime.settings.camera import CameraSettings

# What FFmpeg buffered while it probed the stream comes in a burst, and is old.
_WARM_UP_SECONDS = 1.0
_MAX_LAG_SECONDS = 3.0
# The camera's clock may run this much slower than ours without being taken for lag.
_DRIFT = 0.002
# The decoder's reference pictures and two BGR copies, measured on H.264.
_BYTES_A_PIXEL = 20
# A bundle's stated need covers a stream of this size.
_COVERED_PIXELS = 854 * 480


def usb_frames(settings: CameraSettings) -> Frames:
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
        yield from _grabbed(capture, str(settings.source), settings)
    finally:
        capture.release()


def stream_frames(settings: CameraSettings, spare_mib: float) -> Frames:
    """`spare_mib` is what the memory budget leaves for decoding."""
    label = without_secrets(str(settings.source))
    # Over UDP a lost packet smears the picture until the next key frame.
    os.environ.setdefault("OPENCV_FFMPEG_CAPTURE_OPTIONS", "rtsp_transport;tcp")
    options = {
        cv2.CAP_PROP_OPEN_TIMEOUT_MSEC: 2000 * READ_TIMEOUT_SECONDS,
        cv2.CAP_PROP_READ_TIMEOUT_MSEC: 1000 * READ_TIMEOUT_SECONDS,
        # Each further thread holds frames of its own, and delays them.
        cv2.CAP_PROP_N_THREADS: 1,
    }
    flat = [number for option in options.items() for number in option]
    capture = cv2.VideoCapture(str(settings.source), cv2.CAP_FFMPEG, flat)
    try:
        if not capture.isOpened():
            raise FacelatchError(
                f"{label}: the stream cannot be opened. Check the address and the password."
            )
        width, height = (
            capture.get(cv2.CAP_PROP_FRAME_WIDTH),
            capture.get(cv2.CAP_PROP_FRAME_HEIGHT),
        )
        needed = (width * height - _COVERED_PIXELS) * _BYTES_A_PIXEL / MIB
        if needed > max(spare_mib, 0):
            raise FacelatchError(
                f"{label}: decoding {width:.0f}x{height:.0f} would break the memory budget. Use "
                "the camera's small stream, or raise memory_mib by "
                f"{math.ceil(needed - spare_mib)}."
            )
        yield from _grabbed(capture, label, settings)
    finally:
        capture.release()


def recorded_frames(settings: CameraSettings) -> Frames:
    """Once, in real time."""
    start = None
    for seconds, image in read_frames(Path(str(settings.source)), settings.fps, settings):
        start = time.monotonic() - seconds if start is None else start
        time.sleep(max(start + seconds - time.monotonic(), 0))
        yield Frame(image, time.monotonic())


def without_secrets(address: str) -> str:
    """Cameras take their password before the host, in the path or in the query."""
    return re.sub(r"(?s)(?<=://)(?:.*@)?([^/?#]*).*", r"\1", address, count=1)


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


def _grabbed(capture: cv2.VideoCapture, label: str, settings: CameraSettings) -> Frames:
    """Take every frame, so that none waits in a queue, and convert only `fps` a second."""
    lag, fps, pixel_shape = Lag(), settings.fps, stated_pixel_shape(capture)
    due = time.monotonic() + _WARM_UP_SECONDS
    while capture.grab():
        now = time.monotonic()
        behind = lag.of(capture.get(cv2.CAP_PROP_POS_MSEC) / 1000, now)
        if behind > _MAX_LAG_SECONDS:
            raise FacelatchError(
                f"{label}: frames arrive {behind:.0f} s late. "
                "Check the network, or use a smaller or slower stream."
            )
        if now >= due and (image := capture.retrieve()[1]) is not None:
            due = max(due + 1 / fps, now + 0.5 / fps)
            yield Frame(prepare_frame(image, settings, pixel_shape), now - behind)
            del image
    raise FacelatchError(f"{label}: the camera stopped sending. Check its cable and its power.")
