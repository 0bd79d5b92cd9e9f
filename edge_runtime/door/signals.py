"""What the light and the buzzer tell the visitor. Pure: `now` is monotonic seconds."""

import math

from edge_runtime.door.policy import DoorPolicy

_BLINK_SECONDS = 0.15
_REFUSAL_SECONDS = 5 * _BLINK_SECONDS
_WAITING_SECONDS = 0.5
# An alarm that nobody answers stops sounding; the light and the health report go on.
_SIREN_SECONDS = 60


class Signals:
    def __init__(self, policy: DoorPolicy) -> None:
        self.refused_at = self.waiting_at = -math.inf
        self._policy = policy

    def levels(self, now: float) -> tuple[bool, bool]:
        """Whether the light and the buzzer are on."""
        policy = self._policy
        if policy.unlocked(now):
            return True, now - policy.unlocked_at < _BLINK_SECONDS
        if policy.alarm:
            on = _blink(now - policy.alarm_since, _BLINK_SECONDS)
            return on, on and now - policy.alarm_since < _SIREN_SECONDS
        if now - self.refused_at < _REFUSAL_SECONDS:
            on = _blink(now - self.refused_at, _BLINK_SECONDS)
            return on, on
        return now - self.waiting_at < _WAITING_SECONDS and _blink(now, _WAITING_SECONDS), False


def _blink(seconds: float, half_period: float) -> bool:
    return int(seconds / half_period) % 2 == 0
