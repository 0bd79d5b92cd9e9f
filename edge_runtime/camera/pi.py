"""The Raspberry Pi's own camera."""

import time
from contextlib import suppress
from typing import Any

from edge_runtime.camera.frames import READ_TIMEOUT_SECONDS, Frame, Frames
from edge_runtime.errors import FacelatchError
from edge_runtime.settings.camera import CameraSettings


def pi_frames(settings: CameraSettings) -> Frames:
    camera = _open()
    try:
        # RGB888 is libcamera's name for bytes in BGR order.
        main = {"size": (settings.width, settings.height), "format": "RGB888"}
        controls = {"FrameRate": settings.fps}
        camera.configure(
            camera.create_video_configuration(main, buffer_count=3, queue=False, controls=controls)
        )
        camera.start()
        while True:
            # Without `wait`, a loose cable blocks this for ever.
            request = camera.capture_request(wait=READ_TIMEOUT_SECONDS)
            try:
                image = request.make_array("main")
                taken = request.get_metadata()["SensorTimestamp"] / 1e9
            finally:
                request.release()
            age = max(time.clock_gettime(time.CLOCK_BOOTTIME) - taken, 0)
            yield Frame(image, time.monotonic() - age)
    except TimeoutError:
        raise FacelatchError("picamera2: sends no frames. Reseat the ribbon cable.") from None
    except (RuntimeError, OSError) as error:
        raise FacelatchError(f"picamera2: {error}. Check width, height and the cable.") from error
    finally:
        for step in (camera.cancel_all_and_flush, camera.stop, camera.close):
            with suppress(Exception):
                step()


def _open() -> Any:
    try:
        from picamera2 import Picamera2
    # ValueError is how apt's build fails beside the wrong NumPy.
    except (ImportError, ValueError) as error:
        raise FacelatchError(
            f"picamera2: cannot be loaded ({error}). Install python3-picamera2 with apt, "
            "and run the installer again."
        ) from error
    try:
        return Picamera2()
    except (RuntimeError, IndexError) as error:
        raise FacelatchError(
            "picamera2: no camera is found, or another program has it. Check the ribbon cable."
        ) from error
