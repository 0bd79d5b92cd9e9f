"""How a visit ends, and why."""

from dataclasses import dataclass

from edge_runtime.reasons import Reason


@dataclass(frozen=True)
class Visit:
    granted: bool
    reason: Reason
    # None unless recognized, and None when look-alikes could not be told apart.
    person: str | None
    # The best candidate whatever the threshold. For replay only: never log or publish it.
    nearest: str | None
    # The index of the frame at which it was decided.
    frame: int
    track: int
    analysed_frames: int
    # (left, top, width, height) of the face when last seen.
    box: tuple[int, int, int, int]
    # The latest (frame, evidence) pairs; evidence above zero is over the threshold.
    evidence: tuple[tuple[int, float], ...] = ()
    # True on the failure that starts a spell of slowed decisions.
    repeated_failures: bool = False

    @property
    def decision(self) -> str:
        return "granted" if self.granted else "denied"
