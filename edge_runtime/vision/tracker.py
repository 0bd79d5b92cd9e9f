"""Keeping hold of several faces from frame to frame. A track knows places, never identities."""

import itertools
import math
from collections.abc import Container
from dataclasses import dataclass
from typing import NamedTuple

from edge_runtime.arrays import Array
from edge_runtime.vision.change import Template, Thumbnail
from edge_runtime.vision.face import Face, Localizer

MAX_TRACKS = 8
# A face may be out of sight this long and keep its track.
_LOST_SECONDS = 1.0
# After a gap in the video this long, nothing that was seen before it counts.
_STALE_SECONDS = 3.0
# A resting face is followed this often, by a template that the detector renews now and then.
_RESTING_SECONDS = 0.25
_TEMPLATE_SECONDS = 2.0
# The whole frame is searched at once on motion, but only this often while a face is held...
_BUSY_SEARCH_SECONDS = 0.75
# ...and this often even when nothing seems to move.
_QUIET_SEARCH_SECONDS = 2.5
_SAME_FACE_OVERLAP = 0.3
_REACH_FACES = 3.0
_NEAR = 1.5
# A face that is suddenly this much larger or smaller is another one, nearer or farther off.
_SIZE_JUMP = 1.5


class Located(NamedTuple):
    track: int
    face: Face
    # The face was out of sight, so somebody else may now be in its place.
    interrupted: bool


@dataclass(eq=False)
class Track:
    number: int
    face: Face
    seen_at: float
    template: Template
    detected_at: float
    lost: bool = False
    interrupted: bool = False


class Tracker:
    def __init__(self) -> None:
        self._tracks: list[Track] = []
        self._numbers = itertools.count(1)
        self._searched: Thumbnail | None = None
        self._searched_at = -math.inf

    @property
    def numbers(self) -> set[int]:
        return {track.number for track in self._tracks}

    @property
    def faces(self) -> dict[int, Face]:
        return {track.number: track.face for track in self._tracks if not track.lost}

    def clear(self) -> None:
        self._tracks.clear()
        self._searched = None

    def update(
        self,
        localizer: Localizer,
        frame: Array,
        seconds: float,
        smallest: float,
        resting: Container[int] = (),
    ) -> list[Located]:
        """The faces located in this frame. `resting` tracks are followed only now and then."""
        self._tracks = [
            track
            for track in self._tracks
            if 0 <= seconds - track.seen_at <= (_LOST_SECONDS if track.lost else _STALE_SECONDS)
        ]
        held = [track for track in self._tracks if not track.lost]
        due = [
            t for t in held if t.number not in resting or seconds - t.seen_at >= _RESTING_SECONDS
        ]
        found = self._locate(localizer, frame, seconds, due, resting)
        # Faces in the distance come and go for the detector, and can wait for the next search.
        just_lost = any(track.lost and track.face.width >= _NEAR * smallest for track in due)
        if self._should_search(frame, seconds, just_lost):
            # A resting face that has moved would otherwise be found as a newcomer.
            found += self._locate(
                localizer, frame, seconds, [t for t in held if t not in due], resting
            )
            found += self._search(localizer, frame, seconds, smallest)
        located = [Located(t.number, t.face, t.interrupted) for t in self._tracks if t in found]
        for track in found:
            track.seen_at, track.interrupted = seconds, False
        return located

    def _locate(
        self,
        localizer: Localizer,
        frame: Array,
        seconds: float,
        tracks: list[Track],
        resting: Container[int],
    ) -> list[Track]:
        moves = []
        for track in tracks:
            fresh = track.number in resting and seconds - track.detected_at < _TEMPLATE_SECONDS
            matched = track.template.find(frame) if fresh else None
            moves.append((track, matched or localizer.follow(frame, track.face), matched is None))
        # When two tracks reach for one face, the one that moved least keeps it.
        moves.sort(key=lambda move: -move[1].overlap(move[0].face) if move[1] else 0)
        taken = [t.face for t in self._tracks if not t.lost and t not in tracks]
        for track, face, detected in moves:
            if (
                face is None
                or not _alike_in_size(face, track.face)
                or any(face.overlap(other) > _SAME_FACE_OVERLAP for other in taken)
            ):
                track.lost = track.interrupted = True
                continue
            track.face = face
            taken.append(face)
            if detected:
                track.template, track.detected_at = Template(frame, face), seconds
        return [track for track in tracks if not track.lost]

    def _should_search(self, frame: Array, seconds: float, just_lost: bool) -> bool:
        held = [track.face for track in self._tracks if not track.lost]
        waited = abs(seconds - self._searched_at)
        if held and waited < _BUSY_SEARCH_SECONDS and not just_lost:
            return False
        overdue = just_lost or waited >= _QUIET_SEARCH_SECONDS
        if self._searched and not overdue and not self._searched.moved_in(frame, held):
            return False
        self._searched, self._searched_at = Thumbnail(frame), seconds
        return True

    def _search(
        self, localizer: Localizer, frame: Array, seconds: float, smallest: float
    ) -> list[Track]:
        located = []
        largest = sorted(localizer.find(frame, smallest), key=lambda face: -face.size)
        for rough in largest[:MAX_TRACKS]:
            # A second, closer look drops false alarms.
            face = None if self._holds(rough) else localizer.follow(frame, rough)
            if face is not None and not self._holds(face):
                template = Template(frame, face)
                if track := self._resume(face):
                    track.template, track.detected_at = template, seconds
                    located.append(track)
                elif self._make_room(face):
                    located.append(Track(next(self._numbers), face, seconds, template, seconds))
                    self._tracks.append(located[-1])
        return located

    def _holds(self, face: Face) -> bool:
        return any(not t.lost and face.overlap(t.face) > _SAME_FACE_OVERLAP for t in self._tracks)

    def _resume(self, face: Face) -> Track | None:
        def distance(track: Track) -> float:
            return math.dist(track.face.centre, face.centre) / max(track.face.size, face.size)

        lost = (t for t in self._tracks if t.lost and _alike_in_size(face, t.face))
        track = min(lost, key=distance, default=None)
        if track is None or distance(track) > _REACH_FACES:
            return None
        track.face, track.lost = face, False
        return track

    def _make_room(self, face: Face) -> bool:
        if len(self._tracks) == MAX_TRACKS:
            # A crowd in the distance must not hide the person at the door.
            least = min(self._tracks, key=lambda track: (not track.lost, track.face.size))
            if not least.lost and least.face.size * 1.2 > face.size:
                return False
            self._tracks.remove(least)
        return True


def _alike_in_size(one: Face, other: Face) -> bool:
    return max(one.size, other.size) < _SIZE_JUMP * min(one.size, other.size)
