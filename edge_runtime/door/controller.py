"""The door's own thread, so that neither recognition nor reporting can keep it unlocked."""

import threading
import time

from edge_runtime.door.pins import Pins
from edge_runtime.door.state import DoorState, Signals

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
                self.state.unlock(time.monotonic())
                self._tick()

    def signal_refusal(self) -> None:
        self._signals.refused_at = time.monotonic()

    def signal_waiting(self) -> None:
        self._signals.waiting_at = time.monotonic()

    def require_working(self) -> None:
        if self._failure is not None:
            raise self._failure

    def close(self) -> None:
        """Lock, for good."""
        with self._lock:
            self._closed = True
            self._pins.close()

    def _run(self) -> None:
        while not self._closed:
            with self._lock:
                if not self._closed:
                    self._tick()
            time.sleep(_TICK_SECONDS)

    def _tick(self) -> None:
        """Read the contacts and renew the relay's lease. Whatever fails, the door locks."""
        try:
            now, pins = time.monotonic(), self._pins
            self.state.sense(now, pressed=pins.pressed, shut=pins.shut, fire=pins.fire)
            pins.drive(self.state.unlocked(now), *self._signals.levels(now))
        except Exception as error:
            self._failure, self._closed = error, True
            self._pins.close()
