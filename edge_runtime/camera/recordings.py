"""Recorded frames: a video file, a folder of frames, or one photo."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from edge_runtime.arrays import Array
from edge_runtime.errors import FacelatchError
from edge_runtime.limits import MAX_FRAME_PIXELS

DEFAULT_FPS = 15.0
IMAGE_SUFFIXES = {
    ".avif", ".bmp", ".heic", ".heif", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif",
    ".tiff", ".webp",
}  # fmt: skip
VIDEO_SUFFIXES = {
    ".3gp", ".avi", ".gif", ".h264", ".m4v", ".mjpeg", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg",
    ".mts", ".ts", ".webm", ".wmv",
}  # fmt: skip
_LITTER = {"thumbs.db", "desktop.ini", "__macosx", "@eadir", "$recycle.bin"}


def listing(folder: Path) -> list[Path]:
    """A folder's entries in natural order, without what operating systems leave behind."""

    def natural(path: Path) -> tuple[list[int | str], str]:
        parts = re.split(r"([0-9]+)", path.name.casefold())
        return [int(part) if i % 2 else part for i, part in enumerate(parts)], path.name

    entries = folder.iterdir()
    kept = (e for e in entries if not e.name.startswith(".") and e.name.casefold() not in _LITTER)
    return sorted(kept, key=natural)


def is_photo(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES and not path.is_dir()


def read_frames(source: str | Path, fps: float = DEFAULT_FPS) -> Iterator[tuple[float, Array]]:
    """(seconds from the start, BGR frame). `fps` is the rate of a folder of frames."""
    path = Path(source)
    if not path.exists():
        raise FacelatchError(f"{path}: no such file or folder. Check the path.")
    if not (path.is_dir() or is_photo(path)):
        return _video_frames(path, fps)
    files = list(filter(is_photo, listing(path))) if path.is_dir() else [path]
    if not files:
        raise FacelatchError(f"{path}: holds no frames. Name a video, or a folder of images.")
    return ((index / fps, _read_image(file)) for index, file in enumerate(files))


def _read_image(path: Path) -> Array:
    try:
        image = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR)
    except cv2.error:
        image = None
    if image is None:
        raise FacelatchError(
            f"{path}: the image is damaged, too large, or of a kind that the device cannot read "
            "(such as HEIC). Save it as JPEG or PNG."
        )
    return image


def _video_frames(path: Path, fps: float) -> Iterator[tuple[float, Array]]:
    # An absolute path, so that FFmpeg never takes a name with a colon for an address.
    capture = cv2.VideoCapture(
        os.fspath(path.absolute()), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1]
    )
    try:
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        pixels = capture.get(cv2.CAP_PROP_FRAME_WIDTH) * capture.get(cv2.CAP_PROP_FRAME_HEIGHT)
        if pixels > MAX_FRAME_PIXELS:
            raise FacelatchError(f"{path}: its frames are over the limit of 8K. Scale it down.")
        seconds = None
        while (frame := capture.read()[1]) is not None:
            # Time stamps, not a rate: phones record at a variable one. Raw streams have none.
            stamp = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            seconds = stamp if seconds is None or stamp > seconds else seconds + 1 / fps
            yield seconds, frame
        if seconds is None:
            raise FacelatchError(
                f"{path}: no frame can be read; it is damaged or not a video. Save it as MP4."
            )
    finally:
        capture.release()
