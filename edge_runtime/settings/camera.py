"""[camera]: where frames come from."""

from typing import Annotated, Literal

from msgspec import Meta

from edge_runtime.settings.section import Section, Text

PI_CAMERA = "picamera2"

Pixels = Annotated[
    int, Meta(ge=120, le=1920, multiple_of=2, description="an even number from 120 to 1920")
]


class CameraSettings(Section, frozen=True):
    source: Annotated[
        Text | Annotated[int, Meta(ge=0, le=255)],
        Meta(description='"picamera2", "/dev/video0", an "rtsp://" address, or a file in quotes'),
    ]
    # Asked of the camera. Frames that come larger are shrunk, at a cost in CPU.
    width: Pixels = 640
    height: Pixels = 480
    fps: Annotated[float, Meta(ge=1, le=120, description="a number from 1 to 120")] = 15
    rotation: Annotated[
        Literal[0, 90, 180, 270], Meta(description="0, 90, 180 or 270 degrees clockwise")
    ] = 0
