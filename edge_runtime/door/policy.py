"""When the door is unlocked, and when it raises an alarm. Pure: `now` is monotonic seconds."""

import math

from edge_runtime.audit.events import Record
from edge_runtime.device.settings import DoorSettings

# A door that was pushed just as the lock fell shut is not forced.
_LATCH_SECONDS = 1.0
_DEBOUNCE_SECONDS = 0.03


class Contact:
    """A switch, once it has stopped bouncing. How it stands at first is not a change."""

    def __init__(self) -> None:
        self.closed: bool | None = None
        self._steady_at = 0.0

    def changed(self, closed: bool, now: float) -> bool:
        if self.closed is None or closed == self.closed:
            self.closed, self._steady_at = closed, math.inf
            return False
        self._steady_at = min(self._steady_at, now + _DEBOUNCE_SECONDS)
        if now < self._steady_at:
            return False
        self.closed, self._steady_at = closed, math.inf
        return True


class DoorPolicy:
    def __init__(self, settings: DoorSettings, record: Record) -> None:
        self.alarm: str | None = None
        self.alarm_since = 0.0
        self.unlocked_at = -math.inf
        self._settings = settings
        self._record = record
        self._button = Contact()
        self._sensor = Contact()
        self._leaving_until = -math.inf
        self._opened_at: float | None = None
        self._opened_from_inside = False

    @property
    def open(self) -> bool | None:
        """None without a sensor."""
        return None if self._sensor.closed is None else not self._sensor.closed

    def unlocked(self, now: float) -> bool:
        return now < self.unlocked_at + self._settings.unlock_seconds

    def someone_just_left(self, now: float) -> bool:
        return now < self._leaving_until

    def unlock(self, now: float) -> None:
        self.unlocked_at = now

    def sense(self, now: float, *, pressed: bool | None, shut: bool | None) -> None:
        """Take one reading of the exit button and the sensor; None for one that is not fitted."""
        if pressed is not None and self._button.changed(pressed, now) and pressed:
            self.unlock(now)
            self._expect_leaver(now, self._settings.unlock_seconds)
            self._record("unlock", "exit_button")
        if shut is not None and self._sensor.changed(shut, now):
            (self._on_shut if shut else self._on_opened)(now)
        if self.open:
            self._opened_at = now if self._opened_at is None else self._opened_at
            if not self.alarm and now - self._opened_at >= self._settings.held_open_seconds:
                self._raise("held_open", now)

    def _on_opened(self, now: float) -> None:
        self._record("door", "opened")
        unexplained = not self.unlocked(now - _LATCH_SECONDS)
        self._opened_from_inside = unexplained or self.someone_just_left(now)
        if self._opened_from_inside:
            # Bounded, so that a cut sensor wire shuts nobody out.
            self._expect_leaver(now, self._settings.unlock_seconds)
        if unexplained and self._settings.forced_alarm:
            self._raise("forced", now)

    def _on_shut(self, now: float) -> None:
        self._record("door", "closed")
        self._opened_at = None
        if self._opened_from_inside:
            self._expect_leaver(now, 0)
        if self.alarm:
            self.alarm = None
            self._record("alarm", "cleared")

    def _expect_leaver(self, now: float, passage_seconds: float) -> None:
        if self._settings.just_left_seconds:
            self._leaving_until = now + passage_seconds + self._settings.just_left_seconds

    def _raise(self, alarm: str, now: float) -> None:
        self.alarm, self.alarm_since = alarm, now
        self._record("alarm", alarm)
