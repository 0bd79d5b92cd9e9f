"""Frames in, visits out: the one pipeline behind replay, evaluation and the door."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from edge_runtime.arrays import Array
from edge_runtime.decision.case import Access, Policy, Verdict
from edge_runtime.decision.throttle import Throttle
from edge_runtime.decision.visit import Visit
from edge_runtime.errors import FacelatchError
from edge_runtime.pipeline.parts import Parts
from edge_runtime.pipeline.visitor import Visitor
from edge_runtime.reasons import Reason
from edge_runtime.vision.face import Face
from edge_runtime.vision.quality import MIN_FACE_PIXELS, is_facing
from edge_runtime.vision.tracker import Tracker

# Bounds the work for one frame in a crowd. Those who have waited longest go first.
_LOOKS_PER_FRAME = 2
# Someone who stays is reported after this long, and may still be recognized afterwards.
_REPORT_AFTER_SECONDS = 10.0
# A person who was let in and is found again within this time is on the same visit.
_SAME_VISIT_SECONDS = 1.0


@dataclass(frozen=True)
class Options:
    liveness: bool = True
    # The least width of a face at the door, as a share of the frame's shorter side.
    min_face: float = 0.125

    def least_width(self, frame: Array) -> float:
        """In pixels. A narrower face is too far."""
        return float(max(self.min_face * min(frame.shape[:2]), MIN_FACE_PIXELS))


class Recognizer:
    """Follows one scene. `access` says why a recognized person may not enter now, if so."""

    def __init__(self, parts: Parts, options: Options, access: Access) -> None:
        self._options = options
        self._tracker = Tracker()
        self._throttle = Throttle()
        self._visitors: dict[int, Visitor] = {}
        # When each of those who were let in was last seen.
        self._admitted: dict[frozenset[str], float] = {}
        self._index, self._seconds = -1, 0.0
        self.switch(parts, access)

    @property
    def faces(self) -> dict[int, Face]:
        """The faces in view, by track."""
        return {track.number: track.face for track in self._tracker.tracks if not track.lost}

    @property
    def hint(self) -> Reason | None:
        """Why the nearest undecided visitor is being kept waiting."""
        waiting = [v for v in self._visitors.values() if not v.verdict and not v.track.lost]
        return max(waiting, key=lambda v: v.track.face.size).case.hint if waiting else None

    def switch(self, parts: Parts, access: Access) -> None:
        """Go on with another bundle. Undecided visits start afresh."""
        bar = None
        if not parts.calibration.grants:
            bar = Reason.UNCALIBRATED
        elif self._options.liveness and parts.liveness is None:
            bar = Reason.NO_LIVENESS_MODEL
        needs_life = self._options.liveness and bar is None
        self._parts = parts
        self._policy = Policy(
            parts.names, parts.thresholds, access, self._throttle, needs_life, bar
        )
        for visitor in list(self._visitors.values()):
            fresh = self._restart(visitor)
            fresh.verdict = visitor.verdict if visitor.verdict and visitor.verdict.granted else None

    def retry(self, track: int) -> None:
        """Decide again on someone who is still there."""
        visitor = self._visitors.get(track)
        if visitor and visitor.verdict:
            self._admitted.pop(visitor.verdict.among, None)
            self._restart(visitor)

    def feed(self, frame: Array, seconds: float) -> list[Visit]:
        """Take a BGR frame and its time on a steady clock. Returns the visits that it decided."""
        if frame.dtype != np.uint8 or frame.shape[2:] != (3,) or not frame.size:
            raise FacelatchError(
                f"A frame must be (height, width, 3) uint8 BGR, not {frame.shape} {frame.dtype}."
            )
        self._index, self._seconds = self._index + 1, seconds
        near = self._options.least_width(frame)
        located = self._tracker.update(self._parts.localizer, frame, seconds, near * 2 / 3)
        visits = list(self._close(self._visitors.keys() - {t.number for t in self._tracker.tracks}))
        ready = []
        for track in located:
            if track.number not in self._visitors:
                self._visitors[track.number] = Visitor(self._parts, self._policy, track, seconds)
            visitor = self._visitors[track.number]
            visitor.sightings += 1
            far = track.face.width < near
            if far or not is_facing(track.face):
                visitor.case.hinder(Reason.TOO_FAR if far else Reason.NOT_FACING)
            elif visitor.wants_look(frame, seconds):
                ready.append(visitor)
            track.idle = visitor.verdict is not None or track.face.width < 0.8 * near
        ready.sort(key=lambda visitor: (visitor.looked_at, -visitor.track.face.size))
        for visitor in ready[:_LOOKS_PER_FRAME]:
            visits += self._look(visitor, frame)
        return visits + list(self._review())

    def finish(self) -> list[Visit]:
        """End the scene, and every visit that is still open."""
        self._tracker.tracks.clear()
        self._admitted.clear()
        return list(self._close(set(self._visitors)))

    def _look(self, visitor: Visitor, frame: Array) -> Iterator[Visit]:
        seen = visitor.look(frame, self._seconds)
        if seen is None:
            return
        face, reading = seen
        if visitor.is_somebody_else(reading):
            # Beside the odd look, one is too little to call a visit of its own.
            if visitor.case.evidence.looks > 2:
                yield from self._deny(visitor)
            earlier, visitor = visitor, self._restart(visitor)
            visitor.take_over(earlier, self._index, self._seconds)
            visitor.is_somebody_else(reading)
        if visitor.verdict is None:
            visitor.verdict = visitor.weigh(frame, face, reading, self._index, self._seconds)
            if visitor.verdict and visitor.verdict.among not in self._admitted:
                yield self._report(visitor, visitor.verdict)

    def _review(self) -> Iterator[Visit]:
        """Remember who is in, and report who has waited long."""
        for visitor in self._visitors.values():
            if visitor.verdict and visitor.verdict.granted:
                self._admitted[visitor.verdict.among] = visitor.track.seen_at
            elif self._seconds - visitor.first_look_at >= _REPORT_AFTER_SECONDS:
                yield from self._deny(visitor)
        since = self._seconds - _SAME_VISIT_SECONDS
        self._admitted = {who: at for who, at in self._admitted.items() if at >= since}

    def _close(self, tracks: set[int]) -> Iterator[Visit]:
        for number in sorted(tracks):
            visitor = self._visitors.pop(number)
            # One glimpse in the distance is more often a false alarm than a visit.
            if visitor.sightings > 1 or visitor.case.evidence.looks:
                yield from self._deny(visitor)

    def _deny(self, visitor: Visitor) -> Iterator[Visit]:
        if not visitor.verdict and not visitor.reported:
            yield self._report(visitor, visitor.case.denial())

    def _report(self, visitor: Visitor, verdict: Verdict) -> Visit:
        visitor.reported = True
        repeated = self._throttle.record(verdict.reason, verdict.granted, self._seconds)
        return visitor.visit(verdict, self._index, repeated)

    def _restart(self, visitor: Visitor) -> Visitor:
        visitor.track.idle = False
        fresh = Visitor(self._parts, self._policy, visitor.track, self._seconds)
        self._visitors[visitor.track.number] = fresh
        return fresh
