"""Imported by picamera2, to make up for what libcamera's virtual camera lacks beside a Pi's."""

import cv2
from picamera2.picamera2 import Picamera2
from picamera2.request import CompletedRequest

_create, _make_array = Picamera2.create_video_configuration, CompletedRequest.make_array


def _create_with_four_channels(self, main={}, **options):  # noqa: B006
    return _create(self, main | {"format": "XBGR8888"}, **options)


Picamera2._get_raw_modes = lambda self: [{"format": "NV12", "size": (640, 480)}]
Picamera2.create_video_configuration = _create_with_four_channels
CompletedRequest.make_array = lambda *stream: cv2.cvtColor(_make_array(*stream), cv2.COLOR_RGBA2BGR)
