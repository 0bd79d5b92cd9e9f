"""Stands in for evdev. A device is a pipe of key codes, which is unplugged by closing it."""

import os
import time
from types import SimpleNamespace


class InputDevice:
    def __init__(self, path):
        self._pipe = os.open(path, os.O_RDONLY | os.O_NONBLOCK)

    def grab(self):
        pass

    def fileno(self):
        return self._pipe

    def read(self):
        """Each byte is a key going down, or with its top bit set, going up."""
        data = os.read(self._pipe, 256)
        if not data:
            raise OSError(19, "No such device")
        for byte in data:
            yield SimpleNamespace(
                type=1, code=byte & 127, value=int(byte < 128), timestamp=time.time
            )

    def close(self):
        os.close(self._pipe)
