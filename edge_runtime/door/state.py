"""When the door is unlocked, alarmed or signalling. Pure: `now` is monotonic seconds."""

import math

from edge_runtime.decision.modes import Mode
from edge_runtime.log.events import Record
from edge_runtime.settings.door import DoorSettings

# A door that was pushed just as the lock fell shut is not forced.
_LATCH_SECONDS = 1.0
_DEBOUNCE_SECONDS = 0.03
_SCHEDULE_SECONDS = 3.0


class Contact:
    """A switch, once it has stopped bouncing. Without `closed`, its first reading is no change."""

    def __init__(self, closed: bool | None = None) -> None:
        self.closed = closed
        self._steady_at = math.inf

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
        self._fire = Contact(closed=False)
        self._lockdown = False
        self._leaving_until = self._button_at = -math.inf
        self._scheduled_until = self._stood_open_at = -math.inf
        self._opened_at: float | None = None
        self._opened_from_inside = False

    @property
    def open(self) -> bool | None:
        """None without a sensor."""
        return None if self._sensor.closed is None else not self._sensor.closed

    def unlocked(self, now: float) -> bool:
        pulse = now < self.unlocked_at + self._settings.unlock_seconds
        leaving = now < self._button_at + self._settings.unlock_seconds
        mode = self.mode(now)
        return mode.stands_open or leaving or (pulse and mode is not Mode.LOCKDOWN)

    def mode(self, now: float) -> Mode:
        scheduled = now < self._scheduled_until
        return Mode.of(fire=bool(self._fire.closed), lockdown=self._lockdown, scheduled=scheduled)

    def follow_rules(self, now: float, *, lockdown: bool, scheduled: bool) -> None:
        """A schedule holds only while it is renewed, so a door that hangs falls locked."""
        self._lockdown = lockdown
        self._scheduled_until = now + _SCHEDULE_SECONDS if scheduled else -math.inf

    def someone_just_left(self, now: float) -> bool:
        return now < self._leaving_until

    def unlock(self, now: float) -> None:
        if not self._lockdown:
            self.unlocked_at = now

    def sense(
        self, now: float, *, pressed: bool | None, shut: bool | None, fire: bool | None = None
    ) -> None:
        """Take one reading of the inputs; None for one that is not fitted."""
        if fire is not None and self._fire.changed(fire, now) and fire:
            self._record("unlock", "fire_alarm")
        if pressed is not None and self._button.changed(pressed, now) and pressed:
            self.unlocked_at = self._button_at = now
            self._expect_leaver(now, self._settings.unlock_seconds)
            self._record("unlock", "exit_button")
        if stands_open := self.mode(now).stands_open:
            self._stood_open_at = now
        if shut is not None and self._sensor.changed(shut, now):
            (self._on_shut if shut else self._on_opened)(now)
        if self.open:
            self._opened_at = now if self._opened_at is None or stands_open else self._opened_at
            if not self.alarm and now - self._opened_at >= self._settings.held_open_seconds:
                self._raise("held_open", now)

    def _on_opened(self, now: float) -> None:
        self._record("door", "opened")
        released_until = max(self.unlocked_at + self._settings.unlock_seconds, self._stood_open_at)
        unexplained = now - _LATCH_SECONDS >= released_until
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
