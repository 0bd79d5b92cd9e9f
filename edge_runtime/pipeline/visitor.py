"""Watching one tracked face: which frames are worth a look, and whether it is still one person."""

import math

from edge_runtime.arrays import Array, unit
from edge_runtime.decision.case import Case, Policy, Verdict
from edge_runtime.decision.visit import Visit
from edge_runtime.methods.method import Reading
from edge_runtime.pipeline.parts import Parts
from edge_runtime.reasons import Reason
from edge_runtime.vision.change import Glimpse
from edge_runtime.vision.face import Face
from edge_runtime.vision.liveness import Sign
from edge_runtime.vision.tracker import Track

# Seconds between looks. The first few, and the first promising ones, wait for nothing.
_EAGER_LOOKS = 2
_EAGER_PROMISING_LOOKS = 6
_PROMISING_SECONDS = 0.15
# A sudden change in the face is looked at whatever these say.
_UNPROMISING_SECONDS = 0.45
_SETTLED_LOOKS = 4
_SETTLED_SECONDS = 0.9
_DECIDED_SECONDS = 2.0


class Visitor:
    def __init__(self, parts: Parts, policy: Policy, track: Track, seconds: float) -> None:
        self._parts = parts
        self._policy = policy
        self.track = track
        self.case = Case(policy, seconds)
        self.ranking = parts.new_ranking()
        self.sightings = 0
        self.first_look_at = math.inf
        self.looked_at = -math.inf
        # The verdict that ended the visit, and whether a denial was reported while it went on.
        self.verdict: Verdict | None = None
        self.reported = False
        self._glimpse: Glimpse | None = None
        self._signature: Array | None = None
        # The last look, if it seemed to show somebody else.
        self.odd: Reading | None = None

    def wants_look(self, frame: Array, seconds: float) -> bool:
        if self._glimpse is None:
            return True
        due = seconds - self.looked_at >= self._patience()
        if not (due or self.odd or self.track.interrupted):
            return not self._glimpse.resembles(frame, self.track.face)
        # The same picture again is no new evidence, and no sign of life.
        if self._policy.needs_life and self._glimpse.frozen_in(frame):
            self.case.hinder(Reason.FROZEN)
            return False
        return True

    def look(self, frame: Array, seconds: float) -> tuple[Face, Reading] | None:
        """Score the face, unless it is badly localized or too poor to trust."""
        face = self._parts.localizer.refine(frame, self.track.face)
        if not self.ranking.accepts(face):
            return None
        self._glimpse, self.looked_at = Glimpse(frame, face), seconds
        self.track.interrupted = False
        reading = self._parts.method.read(frame, face)
        if not reading.clear:
            self.case.hinder(Reason.POOR_IMAGE)
            return None
        return face, reading

    def is_somebody_else(self, reading: Reading) -> bool:
        """True on the second look in a row that does not show the person who was here."""
        if self._signature is None:
            self._signature = reading.signature
        elif self._fits(reading, self._signature):
            self._signature, self.odd = unit(2 * self._signature + reading.signature), None
        elif self.odd is None:
            self.odd = reading
        else:
            return True
        return False

    def take_over(self, earlier: "Visitor", index: int, seconds: float) -> None:
        """Start from the looks that showed that `earlier` was no longer the one here."""
        assert earlier.odd is not None
        self._glimpse, self.looked_at, self.sightings = earlier._glimpse, seconds, 2
        self.case.weigh(earlier.odd.match, lambda: Reason.TOO_BRIEF, index, seconds)

    def weigh(
        self, frame: Array, face: Face, reading: Reading, index: int, seconds: float
    ) -> Verdict | None:
        def sign() -> Sign | Reason:
            liveness = self._parts.liveness
            return liveness.sign(frame, face) if liveness else Reason.NO_LIVENESS_MODEL

        self.first_look_at = min(self.first_look_at, seconds)
        if self._parts.names and not self.ranking.settled:
            self.ranking.update(frame, face, reading)
        return self.case.weigh(reading.match, sign, index, seconds)

    def visit(self, verdict: Verdict, index: int, repeated_failures: bool) -> Visit:
        names, looks = self._parts.names, self.case.evidence.looks
        nearest = names[int(self.ranking.posterior.argmax())] if names and looks else None
        return Visit(
            verdict.granted,
            verdict.reason,
            verdict.person,
            verdict.person or nearest,
            index,
            self.track.number,
            looks,
            self.track.face.pixels,
            tuple(self.case.history),
            repeated_failures,
        )

    def _fits(self, reading: Reading, signature: Array) -> bool:
        if self.verdict and self.case.evidence.candidates:
            # People can resemble each other, but a match to another resident is plain enough.
            decades = self._parts.thresholds.decades(reading.match)
            if decades.max() > 0 > decades[list(self.case.evidence.candidates)].max():
                return False
        return bool(reading.signature @ signature >= self._parts.method.different_below)

    def _patience(self) -> float:
        looks = self.case.evidence.looks
        if self.verdict:
            return _DECIDED_SECONDS
        if self.case.hint is Reason.POOR_IMAGE:
            return _PROMISING_SECONDS
        # A bundle that only ranks people goes on until the ranking stops early.
        ranking = self._policy.bar is Reason.UNCALIBRATED and not self.ranking.settled
        if looks < _EAGER_LOOKS or ranking:
            return 0.0
        if self.case.promising:
            return 0.0 if looks < _EAGER_PROMISING_LOOKS else _PROMISING_SECONDS
        return _UNPROMISING_SECONDS if looks < _SETTLED_LOOKS else _SETTLED_SECONDS
