"""Whether the date and time can be believed. A Pi boots with the time at which it last ran."""

import ctypes
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from edge_runtime.settings.model import ClockSettings

_TIMESYNCD_MARKER = Path("/run/systemd/timesync/synchronized")
_REAL_TIME_CLOCK = Path("/sys/class/rtc/rtc0/since_epoch")
_TIME_ERROR = 5
_JUMP_SECONDS = 5.0
_AGREEMENT_SECONDS = 120
# The desktop that signed the bundle may have been in the wrong time zone.
_SIGNING_SLACK_SECONDS = 86400


def time_source(settings: ClockSettings, not_before: float) -> str | None:
    """What vouches for the clock. `not_before` is the monotonic time of its last jump, or 0."""
    # A zeroed `struct timex` only reads. Every NTP client sets this state, and a jump clears it.
    with suppress(AttributeError, OSError):
        if 0 <= ctypes.CDLL(None).adjtimex(ctypes.create_string_buffer(512)) < _TIME_ERROR:
            return "time_server"
    with suppress(OSError):
        # The marker outlasts an outage of the network, in which the clock drifts very little.
        age = time.time() - _TIMESYNCD_MARKER.stat().st_mtime
        if not not_before or -1 <= age <= time.monotonic() - not_before + _JUMP_SECONDS:
            return "time_server"
    with suppress(OSError, ValueError):
        if settings.real_time_clock and (
            abs(int(_REAL_TIME_CLOCK.read_text()) - time.time()) < _AGREEMENT_SECONDS
        ):
            return "real_time_clock"
    return None


class Clock:
    """Trusted from when a source vouches for it until it jumps. Only `poll` touches the system."""

    def __init__(self, source: Callable[[float], str | None]) -> None:
        self.source: str | None = None
        # Milliseconds since 1970 at which the bundle was signed. The present cannot be earlier.
        self.bundle_serial = 0
        self._find_source = source
        self._offset = _offset()
        self._jumped_at = 0.0

    def trusted(self) -> bool:
        return (
            self.source is not None
            and abs(_offset() - self._offset) < _JUMP_SECONDS
            and time.time() > self.bundle_serial / 1000 - _SIGNING_SLACK_SECONDS
        )

    def now(self) -> datetime | None:
        moment = datetime.fromtimestamp(time.time(), UTC)
        return moment if self.trusted() else None

    def poll(self) -> float:
        """Look for a source if there is none. Returns the seconds by which the clock has jumped."""
        offset = _offset()
        jump = offset - self._offset
        if jumped := abs(jump) >= _JUMP_SECONDS:
            self.source, self._jumped_at = None, time.monotonic()
        self._offset = offset
        self.source = self.source or self._find_source(self._jumped_at)
        return jump if jumped else 0


def _offset() -> float:
    return time.time() - time.monotonic()
