"""One face's stay before the camera: whether it is still one person, and when to look again."""

import math

from edge_runtime.arrays import Array, unit
from edge_runtime.decision.case import NEEDS_MORE, PROMISING, Case, Criteria
from edge_runtime.decision.visit import Look, Sighting, Verdict
from edge_runtime.methods.method import Reading
from edge_runtime.reasons import Reason

# Someone who was away from the door for this long is on a new visit.
NEW_VISIT_SECONDS = 2.0
# Seconds between looks. The first few promising ones wait for nothing, and a sudden change in
# the face is looked at whatever these say.
_EAGER_LOOKS = 6
_PROMISING_SECONDS = 0.15
_UNPROMISING_SECONDS = 0.4
_AWAITING_FACTOR_SECONDS = 0.9
_STRANGER_SECONDS = 1.6
_DECIDED_SECONDS = 2.0
# In decades below the threshold.
_WITHIN_REACH = -0.75
# People are seldom motionless for this long.
MOTIONLESS_SECONDS = 1.0
# Times the least likeness of one person's signatures, and log-odds of life.
_PLAINLY_ALIKE = 1.6
_PLAINLY_FAKE = -3.0
_WHATEVER_THE_BUNDLE = {Reason.PAUSED, Reason.JUST_LEFT}


class Stay:
    """A visit in progress. Only `OpenVisits` holds one."""

    def __init__(self, criteria: Criteria, sighting: Sighting, seconds: float) -> None:
        self._criteria = criteria
        self.case = Case(criteria)
        self.sighting, self.sightings = sighting, 0
        self.first_seen_at = self.seen_at = seconds
        # When the face came up to the door, and when that person was last known to be there.
        self.arrived_at = math.inf
        self.present_at = seconds
        self.looked_at = -math.inf
        # When a look last showed that this is still that person, and that it is no resident.
        self.verified_at = self.unknown_at = -math.inf
        # Something has happened that calls for a look, whenever the last one was.
        self.disturbed = False
        # When the face last moved, and when it last did not.
        self.moved_at = self.still_at = seconds
        # The visit's one answer, and whether a denial was reported while it went on.
        self.verdict: Verdict | None = None
        self.reported = False
        # When the first of those who came together arrived.
        self.party = math.inf
        self.on_scenery = False
        # The last look, if it seemed to show somebody else.
        self.mismatch: Look | None = None
        self.portrait: Array | None = None
        self._signature: Array | None = None
        # Whoever is in the track's place has yet to be shown to be the person who was there.
        self._unverified = False
        # Since the answer, the track may have passed to a picture of the same person.
        self._replaced = False

    def sight(self, sighting: Sighting, seconds: float) -> None:
        self.sighting, self.seen_at = sighting, seconds
        self.sightings += 1
        self._unverified |= sighting.interrupted
        self.disturbed |= sighting.interrupted or sighting.changed
        if sighting.still:
            self.still_at = seconds
        else:
            self.moved_at = seconds
        if sighting.hindrance is not Reason.TOO_FAR:
            self.arrived_at = min(self.arrived_at, seconds)
        if sighting.hindrance:
            self.case.hinder(sighting.hindrance)
        elif self._frozen and self._is_due(seconds):
            self.case.hinder(Reason.FROZEN)
        # An answer stays with the person, and not with a picture that takes over their track.
        self._replaced |= self.verdict is not None and (sighting.interrupted or sighting.changed)
        absent = self._unverified or self._frozen or (sighting.still and sighting.hindrance)
        if sighting.close and not (self.verdict and absent):
            self.present_at = seconds

    def wants_look(self, seconds: float) -> bool:
        return not (self.sighting.hindrance or self._frozen) and self._is_due(seconds)

    def rests(self, seconds: float) -> bool:
        """Somebody who is about to reach the door, to face it or to move is watched closely."""
        coming = self.sighting.close and not self.verdict and self._is_due(seconds)
        return not (self.wants_look(seconds) or (coming and not self.is_motionless))

    def is_somebody_else(self, look: Look, seconds: float) -> bool:
        """Take note of a clear look. True on the second in a row that shows another person."""
        reading = look.reading
        fits, confirms = self._compare(reading)
        if confirms and self._replaced and self._criteria.needs_life:
            sign = look.sign_of_life()
            confirms = isinstance(sign, Reason) or sign.poor or sign.log_odds > _PLAINLY_FAKE
        self._unverified = not confirms
        if confirms:
            self.present_at = self.verified_at = seconds
        if fits:
            known = 0 if self._signature is None else 2 * self._signature
            self._signature, self.mismatch = unit(known + reading.signature), None
            self.portrait = look.portrait
        elif self.mismatch is None:
            self.mismatch = look
        else:
            return True
        return False

    def counts(self, look: Look) -> bool:
        """A look that seems to be of somebody else can count against this visit, never for it."""
        if self.mismatch is not look:
            return True
        best = self._criteria.thresholds.decades(look.reading.match).max(initial=-math.inf)
        return bool(best < min(self.case.evidence.fused, PROMISING))

    def could_be_found_at(self, seconds: float) -> bool:
        """Whether a face that came up then could be this one. Two at one time are two people."""
        # A face that is turned away cannot be verified, so it is taken for who it was.
        last_known = self.present_at if self.sighting.hindrance else self.verified_at
        return last_known < seconds <= self.present_at + NEW_VISIT_SECONDS

    def reconsider(self, criteria: Criteria) -> None:
        """Start from nothing under another bundle. What the old one's rules refused is undone."""
        self._criteria, self._signature, self.mismatch = criteria, None, None
        self._start_afresh()
        verdict = self.verdict
        if verdict and not verdict.granted and verdict.reason not in _WHATEVER_THE_BUNDLE:
            self.verdict, self.reported = None, False

    def reopen(self) -> None:
        """Somebody who has had their answer asks again, with a card or a PIN."""
        self.verdict = None
        self._start_afresh()

    def _start_afresh(self) -> None:
        self.case, self.looked_at = Case(self._criteria), -math.inf

    @property
    def has_lapsed(self) -> bool:
        """The track goes on, but the person who came up to the door has not been there lately."""
        return self.arrived_at < math.inf and self.seen_at - self.present_at > NEW_VISIT_SECONDS

    @property
    def is_motionless(self) -> bool:
        return self.seen_at - self.moved_at >= MOTIONLESS_SECONDS

    @property
    def _frozen(self) -> bool:
        """The same picture again is no new evidence, and no sign of life."""
        in_question = self._replaced if self.verdict else self.looked_at > -math.inf
        return self.sighting.still and self._criteria.needs_life and in_question

    def _compare(self, reading: Reading) -> tuple[bool, bool]:
        """Whether a look could be of the person who was here, and whether it shows that it is."""
        criteria, evidence = self._criteria, self.case.evidence
        known = self._signature
        likeness = math.inf if known is None else float(reading.signature @ known)
        fits = likeness >= criteria.different_below
        if not reading.match.size:
            return fits, fits
        # People can resemble each other, so where scores disagree, signatures must agree more.
        plainly = likeness >= _PLAINLY_ALIKE * criteria.different_below
        decades = criteria.thresholds.decades(reading.match)
        best = int(decades.argmax())
        if self.verdict is None:
            fits = plainly if decades[best] > 0 and evidence.fused < PROMISING else fits
            return fits, fits
        if criteria.names[best] in self.verdict.among and decades[best] > PROMISING:
            fits = fits or bool(decades[best] > 0)
            return fits, fits
        return plainly and not decades[best] > 0, False

    def _is_due(self, seconds: float) -> bool:
        if self.mismatch or self.disturbed:
            return True
        return seconds - self.looked_at >= self._patience()

    def _patience(self) -> float:
        case, looks = self.case, self.case.evidence.looks
        if self.verdict:
            return _PROMISING_SECONDS if self._unverified else _DECIDED_SECONDS
        if case.hint in NEEDS_MORE:
            return _AWAITING_FACTOR_SECONDS
        if case.hint is Reason.POOR_IMAGE:
            return _PROMISING_SECONDS
        # A bundle that only ranks people goes on until the ranking stops early.
        ranking = self._criteria.never_grants is Reason.UNCALIBRATED and not case.ranking.settled
        if not looks or ranking:
            return 0.0
        if case.promising and looks < _EAGER_LOOKS:
            return 0.0
        # From here on looks raise the threshold, so they are not spent on a poor chance.
        if case.evidence.latest > _WITHIN_REACH:
            return _PROMISING_SECONDS
        stranger = looks > 1 and case.evidence.fused < PROMISING
        return _STRANGER_SECONDS if stranger else _UNPROMISING_SECONDS
