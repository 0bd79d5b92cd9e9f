"""Fusing the signs of life in the frames that matched one person."""

from collections import deque

from edge_runtime.reasons import Reason
from edge_runtime.vision.liveness import Sign

# Longer than the identity's window, so that a print cannot wait for a lucky pair of frames.
_MEMORY = 8
# One frame's say is limited, however sure the network is.
_LEAST_LOG_ODDS, _MOST_LOG_ODDS = -8.0, 4.0
# What each frame must bring, and what they must bring beyond that together. A print that is cut
# to the outline hovers around zero, so weak signs take more frames.
_LIVE_ABOVE, _ENOUGH = 0.25, 0.75
# A dark or blurred frame that seems fake counts against a face, but only this much.
_POOR_LOG_ODDS = -1.0
# A picture that hid the doorway must not win by letting it show for a moment.
_HIDDEN_LOG_ODDS = -3.0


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
            if sign is Reason.DOORWAY_HIDDEN:
                self._log_odds.append(_HIDDEN_LOG_ODDS)
            return sign
        least = _POOR_LOG_ODDS if sign.poor else _LEAST_LOG_ODDS
        self._log_odds.append(min(max(sign.log_odds, least), _MOST_LOG_ODDS))
        if sign.log_odds <= 0:
            return Reason.POOR_IMAGE if sign.poor else Reason.SPOOF
        # The best frame is left out, since it may be luck, or somebody else's.
        others = sorted(self._log_odds)[:-1]
        if sum(others) - _LIVE_ABOVE * len(others) >= _ENOUGH:
            return None
        # This frame looks live, so it is not the one to blame.
        return Reason.POOR_IMAGE if sign.poor and others else Reason.TOO_BRIEF
