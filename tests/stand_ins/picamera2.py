"""Stands in for picamera2 in another process, through PYTHONPATH.

It loops over the frames of the folder that the link $SCENE points to, and shows an empty doorway
while there is no link. A folder without frames is a loose cable. $SCENE.frames counts the frames.
"""

import os
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np

SCENE = Path(os.environ["SCENE"])


class Picamera2:
    count = 0
    sensor_resolution = (3280, 2464)

    @staticmethod
    def global_camera_info():
        return [{"Model": "imx219", "Num": 0}]

    def create_video_configuration(self, main, *, controls, **_):
        self._shape, self._fps = (*main["size"][::-1], 3), controls["FrameRate"]

    def configure(self, *_):
        pass

    start = stop = close = cancel_all_and_flush = configure

    def capture_request(self, wait):
        time.sleep(1 / self._fps)
        Picamera2.count += 1
        if self.count % 100 == 0:
            with suppress(OSError):
                SCENE.with_suffix(".frames").write_text(str(self.count))
        image = self._picture()
        # A sensor never sends the same frame twice.
        image[0, :8, 0] = list(self.count.to_bytes(8))
        metadata = {"SensorTimestamp": time.clock_gettime_ns(time.CLOCK_BOOTTIME)}
        return SimpleNamespace(
            make_array=lambda name: image, get_metadata=lambda: metadata, release=lambda: None
        )

    def _picture(self):
        try:
            files = sorted(SCENE.readlink().iterdir())
        except FileNotFoundError:
            return np.full(self._shape, 110, np.uint8)
        if not files:
            raise TimeoutError
        # There and back, so that the face never jumps.
        files += files[-2:0:-1]
        return cv2.imread(str(files[self.count % len(files)]))
