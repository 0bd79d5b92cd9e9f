"""The one owner of visits: when each begins and ends, and that it gets one answer.

Pure: it is told what was seen and when, and says which faces are worth a look.
"""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

from edge_runtime.decision.attempts import SCENERY_SECONDS, Scenery, Throttle
from edge_runtime.decision.case import NEEDS_MORE, Criteria
from edge_runtime.decision.factors import Credential
from edge_runtime.decision.stay import MOTIONLESS_SECONDS, NEW_VISIT_SECONDS, Stay
from edge_runtime.decision.visit import Look, Sighting, Verdict, Visit
from edge_runtime.reasons import Reason

# Bounds the work for one frame in a crowd. Those who have waited longest go first.
_LOOKS_PER_FRAME = 2
# Someone who stays is reported after this long, and may still be let in afterwards.
_REPORT_STRANGER_SECONDS = 3.0
_REPORT_OTHERS_SECONDS = 10.0
# Whoever comes up within this time, while the earlier ones are still there, came with them.
_PARTY_SECONDS = 10.0
# A face that rests is not sighted in every frame.
_HERE_SECONDS = 0.5
_ANSWERS_KEPT = 16


class OpenVisits:
    """For each frame: `see` its sightings, `weigh` a look at each track that is `due`, `review`."""

    def __init__(self, criteria: Criteria) -> None:
        self._criteria = criteria
        self._stays: dict[int, Stay] = {}
        # Visits that had their answer and went out of sight. The person may be found again.
        self._answered: deque[Stay] = deque(maxlen=_ANSWERS_KEPT)
        self._let_in_by_card: deque[tuple[Verdict, float]] = deque(maxlen=_ANSWERS_KEPT)
        self._throttle = Throttle()
        self._scenery = Scenery()
        self._frame, self._seconds, self._started_at = -1, 0.0, math.inf

    def resting(self, seconds: float) -> set[int]:
        """The tracks of which a frame at this time can decide nothing."""
        return {track for track, stay in self._stays.items() if stay.rests(seconds)}

    @property
    def someone_waits(self) -> bool:
        """Somebody is at the door, and a better view of them could still open it."""
        return any(
            self._seconds - stay.seen_at < _HERE_SECONDS
            and stay.case.hint not in (None, Reason.TOO_FAR, Reason.FROZEN)
            and not (stay.verdict or stay.reported or self._is_scenery(stay))
            for stay in self._stays.values()
        )

    def switch(self, criteria: Criteria) -> None:
        """Go on with another bundle. Undecided visits start afresh."""
        self._criteria = criteria
        for stay in (*self._stays.values(), *self._answered):
            stay.reconsider(criteria)

    def see(self, sightings: Iterable[Sighting], seconds: float) -> Iterator[Visit]:
        """Begin a frame."""
        self._frame, self._seconds = self._frame + 1, seconds
        self._started_at = min(self._started_at, seconds)
        for sighting in sightings:
            stay = self._stays.get(sighting.track)
            if stay and sighting.close and stay.has_lapsed:
                yield from self._end(stay)
                stay = None
            self._sight(stay or self._begin(sighting), sighting)

    def due(self) -> list[int]:
        """The tracks that are worth a look in this frame."""
        seconds = self._seconds
        ready = [s for s in self._stays.values() if s.seen_at == seconds and s.wants_look(seconds)]
        ready.sort(key=lambda stay: (stay.looked_at, -stay.sighting.face.size))
        return [stay.sighting.track for stay in ready[:_LOOKS_PER_FRAME]]

    def discard(self, track: int) -> None:
        """The face was looked at, and the picture was too poor to tell anything."""
        stay = self._stays[track]
        stay.looked_at, stay.disturbed = self._seconds, False
        stay.case.hinder(Reason.POOR_IMAGE)

    def weigh(self, look: Look) -> Iterator[Visit]:
        stay = self._stays[look.track]
        stay.looked_at, stay.disturbed = self._seconds, False
        if stay.is_somebody_else(look, self._seconds):
            # A moment is too little to call a visit of its own.
            stay.reported |= self._seconds - stay.first_seen_at < _HERE_SECONDS
            sighting, first = stay.sighting, stay.mismatch
            assert first is not None
            yield from self._end(stay)
            stay = self._take_over(sighting, first)
            stay.is_somebody_else(look, self._seconds)
        if stay.verdict is None and stay.counts(look):
            if stay.case.weigh(look, self._frame, self._seconds):
                yield from self._decide(stay, self._seconds, on_look=True)
            if not stay.case.promising:
                stay.unknown_at = self._seconds

    def present(self, credential: Credential, seconds: float) -> Iterator[Visit]:
        """Take a card or a PIN, between frames."""
        credentials = self._criteria.credentials
        assert credentials is not None
        if credential.kind == "card" and not self._throttle.takes_card(seconds):
            return
        if verdict := credentials.take(credential, seconds):
            visit = self._report_credential(verdict, seconds)
            unknown = verdict.reason is Reason.UNKNOWN_CARD
            yield replace(visit, card=credential.value) if unknown else visit
            return
        waiting = [stay for stay in self._stays.values() if not stay.verdict]
        waiting = [stay for stay in waiting if stay.case.is_proven(seconds)]
        for stay in sorted(waiting, key=lambda stay: -stay.sighting.face.size):
            yield from self._decide(stay, seconds, on_look=False)
        holder = credentials.holder(credential)
        for stay in self._stays.values():
            asks_again = stay.verdict and (holder in stay.verdict.among if holder else not waiting)
            if asks_again and stay not in waiting and not credentials.face_is_enough:
                stay.reopen()
        yield from self.review_credentials(seconds)

    def review_credentials(self, seconds: float) -> Iterator[Visit]:
        """Report the cards and PINs that came to nothing. It needs no frame."""
        credentials = self._criteria.credentials
        for verdict in credentials.review(seconds) if credentials else ():
            # The card was not needed, or the face's own visit says what else was.
            told = verdict.reason is Reason.NEEDS_FACE and any(
                verdict.among & (stay.verdict or stay.case.denial()).among
                for stay in self._stays.values()
            )
            if not told:
                yield self._report_credential(verdict, seconds)

    def review(self) -> Iterator[Visit]:
        """End a frame: close the visits of those who have gone, and report who has waited long."""
        for stay in list(self._stays.values()):
            waited = self._seconds - stay.arrived_at
            if abs(self._seconds - stay.seen_at) > NEW_VISIT_SECONDS:
                # Somebody who has turned to the reader is out of sight, and has not gone.
                if stay.case.hint not in NEEDS_MORE or not stay.case.is_proven(self._seconds):
                    yield from self._end(stay)
            elif waited >= _REPORT_STRANGER_SECONDS and not (stay.verdict or stay.reported):
                stranger = stay.case.denial().reason is Reason.UNKNOWN
                if stranger or (waited >= _REPORT_OTHERS_SECONDS and stay.case.evidence.looks):
                    yield from self._deny(stay)
        yield from self.review_credentials(self._seconds)

    def finish(self) -> Iterator[Visit]:
        """There are no more frames, for now or for good."""
        for stay in list(self._stays.values()):
            yield from self._end(stay)
        self._answered.clear()

    def _begin(self, sighting: Sighting) -> Stay:
        stay = self._stays[sighting.track] = Stay(self._criteria, sighting, self._seconds)
        stay.on_scenery = self._scenery.holds(sighting.face, self._seconds)
        return stay

    def _sight(self, stay: Stay, sighting: Sighting) -> None:
        seconds, elapsed = self._seconds, self._seconds - stay.seen_at
        stay.sight(sighting, seconds)
        if stay.arrived_at == seconds:
            parties = (other.party for other in self._stays.values() if self._leads(other))
            stay.party = min(parties, default=seconds)
            # The newcomer may be one of those who have their answer, in another track.
            for other in self._stays.values():
                other.disturbed |= other.verdict is not None
        if stay.is_motionless:
            # What was there when the camera started did not come up to the door.
            from_start = stay.first_seen_at - self._started_at < MOTIONLESS_SECONDS
            self._scenery.note(sighting.face, SCENERY_SECONDS if from_start else elapsed, seconds)

    def _leads(self, stay: Stay) -> bool:
        here = self._seconds - stay.present_at < _HERE_SECONDS
        return here and 0 <= self._seconds - stay.party < _PARTY_SECONDS

    def _take_over(self, sighting: Sighting, first: Look) -> Stay:
        """A new visit, from the look that first showed that somebody else was in the track."""
        stay = self._begin(sighting)
        self._sight(stay, replace(sighting, interrupted=False, changed=False))
        stay.looked_at = self._seconds
        # That frame is past, so it can tell who this is, and not that they are live.
        first = replace(first, sign_of_life=lambda: Reason.TOO_BRIEF)
        stay.case.weigh(first, self._frame, self._seconds)
        return stay

    def _decide(self, stay: Stay, seconds: float, *, on_look: bool) -> Iterator[Visit]:
        slowed = self._throttle.holds(stay.arrived_at, seconds)
        if verdict := stay.case.decide(seconds, slowed, on_look=on_look):
            # A card or a PIN asks anew. A face alone may only have been found again.
            earlier = None if verdict.factors[1:] else self._earlier_answer(stay, verdict)
            stay.verdict = earlier or verdict
            if not earlier:
                yield self._report(stay, verdict)

    def _earlier_answer(self, stay: Stay, verdict: Verdict) -> Verdict | None:
        """The answer that this person has had already, if they were only lost for a moment."""
        found_at = max(stay.arrived_at, stay.unknown_at)
        for by_card, at in self._let_in_by_card:
            if by_card.among & verdict.among and found_at <= at + NEW_VISIT_SECONDS:
                return by_card
        for earlier in (*self._answered, *self._stays.values()):
            answer = earlier.verdict
            if answer and answer.among & verdict.among and earlier.could_be_found_at(found_at):
                return answer
        return None

    def _end(self, stay: Stay) -> Iterator[Visit]:
        del self._stays[stay.sighting.track]
        if stay.verdict:
            # A look holds on to its whole frame.
            stay.mismatch = stay.portrait = None
            self._answered.append(stay)
        # One glimpse in the distance is more often a false alarm than a visit.
        elif stay.sightings > 1 or stay.case.evidence.looks:
            yield from self._deny(stay)

    def _deny(self, stay: Stay) -> Iterator[Visit]:
        verdict = stay.case.denial()
        found_again = verdict.reason in NEEDS_MORE and self._earlier_answer(stay, verdict)
        if not (stay.reported or found_again or self._is_scenery(stay)):
            yield self._report(stay, verdict)

    def _is_scenery(self, stay: Stay) -> bool:
        lately_still = stay.seen_at - stay.still_at < NEW_VISIT_SECONDS
        in_place = stay.on_scenery and self._scenery.holds(stay.sighting.face, self._seconds)
        return in_place and lately_still

    def _report(self, stay: Stay, verdict: Verdict) -> Visit:
        stay.reported, case = True, stay.case
        repeated = self._throttle.record(verdict.reason, verdict.granted, stay.party, self._seconds)
        near_miss = verdict.reason is Reason.WEAK_MATCH
        return Visit(
            verdict.granted,
            verdict.reason,
            verdict.person,
            verdict.person or case.nearest,
            self._frame,
            stay.sighting.track,
            case.evidence.looks,
            stay.sighting.face.pixels,
            tuple(case.history),
            repeated,
            verdict.among,
            case.closest if near_miss else None,
            round(case.margin, 2) if near_miss or verdict.among else None,
            verdict.factors,
            portrait=stay.portrait,
        )

    def _report_credential(self, verdict: Verdict, seconds: float) -> Visit:
        if verdict.granted:
            self._let_in_by_card.append((verdict, seconds))
        repeated = self._throttle.record(verdict.reason, verdict.granted, object(), seconds)
        return Visit(
            verdict.granted,
            verdict.reason,
            verdict.person,
            repeated_failures=repeated,
            among=verdict.among,
            factors=verdict.factors,
        )
