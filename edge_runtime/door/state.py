"""When the door is unlocked, alarmed or signalling. Pure: `now` is monotonic seconds."""

import math

from edge_runtime.log.events import Record
from edge_runtime.settings.door import DoorSettings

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


class DoorState:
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


_BLINK_SECONDS = 0.15
_REFUSAL_SECONDS = 5 * _BLINK_SECONDS
_WAITING_SECONDS = 0.5
# An alarm that nobody answers stops sounding; the light and the health report go on.
_SIREN_SECONDS = 60


class Signals:
    def __init__(self, state: DoorState) -> None:
        self.refused_at = self.waiting_at = -math.inf
        self._state = state

    def levels(self, now: float) -> tuple[bool, bool]:
        """Whether the light and the buzzer are on."""
        state = self._state
        if state.unlocked(now):
            return True, now - state.unlocked_at < _BLINK_SECONDS
        if state.alarm:
            on = _blink(now - state.alarm_since, _BLINK_SECONDS)
            return on, on and now - state.alarm_since < _SIREN_SECONDS
        if now - self.refused_at < _REFUSAL_SECONDS:
            on = _blink(now - self.refused_at, _BLINK_SECONDS)
            return on, on
        return now - self.waiting_at < _WAITING_SECONDS and _blink(now, _WAITING_SECONDS), False


def _blink(seconds: float, half_period: float) -> bool:
    return int(seconds / half_period) % 2 == 0
