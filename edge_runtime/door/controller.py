"""The door's own thread, so that neither recognition nor reporting can keep it unlocked."""

import threading
import time

from edge_runtime.door.pins import Pins
from edge_runtime.door.state import DoorState, Signals
from edge_runtime.errors import FacelatchError

_TICK_SECONDS = 0.02


class Door:
    """Any thread may call it."""

    def __init__(self, pins: Pins, state: DoorState) -> None:
        self.state = state
        self._pins = pins
        self._signals = Signals(state)
        self._lock = threading.Lock()
        self._closed = False
        self._failure: Exception | None = None
        threading.Thread(target=self._run, name="door", daemon=True).start()

    def unlock(self) -> None:
        with self._lock:
            if not self._closed:
                now = time.monotonic()
                self.state.unlock(now)
                self._drive(now)

    def signal_refusal(self) -> None:
        self._signals.refused_at = time.monotonic()

    def signal_waiting(self) -> None:
        self._signals.waiting_at = time.monotonic()

    def require_working(self) -> None:
        if self._failure is not None:
            raise FacelatchError(f"[door]: a GPIO pin failed ({self._failure}). Check the wiring.")

    def close(self) -> None:
        """Lock, for good."""
        with self._lock:
            self._closed = True
            self._pins.drive(False)

    def _run(self) -> None:
        try:
            while self._tick():
                time.sleep(_TICK_SECONDS)
        except Exception as error:
            self._failure = error
            self.close()

    def _tick(self) -> bool:
        with self._lock:
            if not self._closed:
                now = time.monotonic()
                self.state.sense(now, pressed=self._pins.pressed, shut=self._pins.shut)
                self._drive(now)
            return not self._closed

    def _drive(self, now: float) -> None:
        self._pins.drive(self.state.unlocked(now), *self._signals.levels(now))
