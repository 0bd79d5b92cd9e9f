"""What the door records. docs/events.md describes each type."""

import json
import time
from collections import deque
from datetime import UTC, datetime
from typing import Any, Literal, Protocol

EventType = Literal[
    "visit", "unlock", "door", "alarm", "command", "bundle", "clock", "fault", "recovered",
    "dropped", "started", "stopped",
]  # fmt: skip
Event = dict[str, Any]


class Record(Protocol):
    """Notes one event. It returns at once and never fails."""

    def __call__(self, kind: EventType, reason: str, **details: object) -> None: ...


class Allowance:
    """Rations events that can come in floods, and would push the door's history out of the log."""

    def __init__(self, count: int, seconds: float) -> None:
        self._seconds = seconds
        self._times: deque[float] = deque(maxlen=count)

    def take(self) -> bool:
        now, times = time.monotonic(), self._times
        if allowed := len(times) != times.maxlen or now - times[0] >= self._seconds:
            times.append(now)
        return allowed


def encode(event: Event) -> bytes:
    """One line of ASCII, so that no name can break the line or command a terminal."""
    return json.dumps(event).encode()


def time_text(seconds: float) -> str:
    moment = datetime.fromtimestamp(seconds, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
