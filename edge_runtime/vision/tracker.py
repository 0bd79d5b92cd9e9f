"""Keeping hold of several faces from frame to frame. A track knows places, never identities."""

import itertools
import math
from collections.abc import Container
from dataclasses import dataclass
from typing import NamedTuple

from edge_runtime.arrays import Array
from edge_runtime.vision.change import Thumbnail
from edge_runtime.vision.face import Face, Localizer

MAX_TRACKS = 8
# A face may be out of sight this long and keep its track.
_LOST_SECONDS = 1.0
# After a gap in the video this long, nothing that was seen before it counts.
_STALE_SECONDS = 3.0
_RESTING_SECONDS = 0.22
# The whole frame is searched at once on motion, but only this often while a face is held...
_BUSY_SEARCH_SECONDS = 0.5
# ...and this often even when nothing seems to move.
_QUIET_SEARCH_SECONDS = 1.5
_SAME_FACE_OVERLAP = 0.3
_REACH_FACES = 3.0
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
        due = [
            track
            for track in self._tracks
            if not track.lost
            and (track.number not in resting or seconds - track.seen_at >= _RESTING_SECONDS)
        ]
        found = self._follow(localizer, frame, due)
        if self._should_search(frame, seconds, just_lost=len(found) < len(due)):
            found += self._search(localizer, frame, seconds, smallest)
        located = [Located(t.number, t.face, t.interrupted) for t in self._tracks if t in found]
        for track in found:
            track.seen_at, track.interrupted = seconds, False
        return located

    def _follow(self, localizer: Localizer, frame: Array, tracks: list[Track]) -> list[Track]:
        found = [(track, localizer.follow(frame, track.face)) for track in tracks]
        # When two tracks reach for one face, the one that moved least keeps it.
        found.sort(key=lambda pair: -pair[1].overlap(pair[0].face) if pair[1] else 0)
        located: list[Track] = []
        for track, face in found:
            if (
                face is None
                or not _alike_in_size(face, track.face)
                or any(face.overlap(t.face) > _SAME_FACE_OVERLAP for t in located)
            ):
                track.lost = track.interrupted = True
            else:
                track.face = face
                located.append(track)
        return located

    def _should_search(self, frame: Array, seconds: float, just_lost: bool) -> bool:
        held = [track.face for track in self._tracks if not track.lost]
        waited = abs(seconds - self._searched_at)
        if held and waited < _BUSY_SEARCH_SECONDS and not just_lost:
            return False
        scene = Thumbnail(frame)
        overdue = just_lost or waited >= _QUIET_SEARCH_SECONDS
        if self._searched and not overdue and not scene.moved_since(self._searched, held):
            return False
        self._searched, self._searched_at = scene, seconds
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
                track = self._resume(face) or self._start(face, seconds)
                located += [track] if track else []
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

    def _start(self, face: Face, seconds: float) -> Track | None:
        if len(self._tracks) == MAX_TRACKS:
            # A crowd in the distance must not hide the person at the door.
            least = min(self._tracks, key=lambda track: (not track.lost, track.face.size))
            if not least.lost and least.face.size * 1.2 > face.size:
                return None
            self._tracks.remove(least)
        self._tracks.append(Track(next(self._numbers), face, seconds))
        return self._tracks[-1]


def _alike_in_size(one: Face, other: Face) -> bool:
    return max(one.size, other.size) < _SIZE_JUMP * min(one.size, other.size)
