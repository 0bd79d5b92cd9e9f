"""A USB reader or keypad that types, through evdev."""

import select
from collections.abc import Callable
from contextlib import closing

from edge_runtime.errors import FacelatchError
from edge_runtime.readers.device import Device, Keys

# From linux/input-event-codes.h: the top row, the number pad, Enter, and keys that clear.
_EV_KEY, _DOWN, _UP = 1, 1, 0
_KEYS = {
    **dict(zip(range(2, 12), "1234567890", strict=True)),
    **dict(zip((82, 79, 80, 81, 75, 76, 77, 71, 72, 73), "0123456789", strict=True)),
    **dict.fromkeys((28, 96), "#"),
    **dict.fromkeys((1, 14, 55), "*"),
}
_SHIFTS, _NUM_LOCK = (42, 54), 69
_SHIFTED = {"3": "#", "8": "*"}


class UsbReader(Device):
    """`give` takes each line that is typed, and raises ValueError if it is no use."""

    def __init__(self, path: str, give: Callable[[str], None]) -> None:
        super().__init__(path)
        self._give = give

    def _serve(self) -> None:
        try:
            import evdev
        except ImportError as error:
            raise FacelatchError(
                f"{self.label}: needs python3-evdev. Install it with apt."
            ) from error
        keys, shifted = Keys(), False
        with closing(evdev.InputDevice(self.label)) as device:
            # Otherwise a PIN would also be typed at the login prompt.
            device.grab()
            self.ready, self.fault = True, None
            while not self._stopping.is_set():
                events = device.read() if select.select([device], [], [], 0.2)[0] else ()
                for event in (event for event in events if event.type == _EV_KEY):
                    if event.code in _SHIFTS:
                        shifted = event.value != _UP
                    elif event.value == _DOWN and event.code != _NUM_LOCK:
                        # Any other key spoils the line, so that 1A2 is not taken for 12.
                        key = _KEYS.get(event.code, "?")
                        key = _SHIFTED.get(key, key) if shifted else key
                        if line := keys.press(key, event.timestamp()):
                            self._take(line)

    def _take(self, line: str) -> None:
        try:
            self._give(line)
            self.fault = None
        except ValueError:
            self.fault = f"{self.label}: typed no card number. Set it to decimal digits and Enter."
