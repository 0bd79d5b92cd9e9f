"""Fusing the signs of life in the frames that matched one person."""

from collections import deque
from statistics import fmean

from edge_runtime.reasons import Reason
from edge_runtime.vision.liveness import Sign

# Longer than the identity's window, so that a print cannot wait for a lucky pair of frames.
_MEMORY = 8
# One frame's say is limited, however sure the network is.
_MOST_LOG_ODDS = 8.0
_LIVE_ABOVE = 0.25
# A dark or blurred frame that seems fake counts against a face, but only this much.
_POOR_LOG_ODDS = -1.0


class SignsOfLife:
    def __init__(self) -> None:
        self._log_odds: deque[float] = deque(maxlen=_MEMORY)
        self._person: int | None = None

    def doubt(self, person: int, sign: Sign | Reason) -> Reason | None:
        """Add a frame that matched `person`. None means that they are live."""
        if person != self._person:
            # One person's life never vouches for another, but suspicion stays.
            self._log_odds = deque((odds for odds in self._log_odds if odds < 0), _MEMORY)
            self._person = person
        if isinstance(sign, Reason):
            return sign
        if sign.poor and sign.log_odds < 0:
            self._log_odds.append(max(sign.log_odds, _POOR_LOG_ODDS))
            return Reason.POOR_IMAGE
        self._log_odds.append(max(min(sign.log_odds, _MOST_LOG_ODDS), -_MOST_LOG_ODDS))
        if not (sign.log_odds > 0 and fmean(self._log_odds) > _LIVE_ABOVE):
            return Reason.POOR_IMAGE if sign.poor else Reason.SPOOF
        return None if sum(odds > 0 for odds in self._log_odds) >= 2 else Reason.TOO_BRIEF
