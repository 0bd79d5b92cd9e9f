"""Keeping hold of several faces from frame to frame. A track knows places, never identities."""

import itertools
import math
from dataclasses import dataclass

from edge_runtime.arrays import Array
from edge_runtime.vision.change import Thumbnail
from edge_runtime.vision.face import Face, Localizer

MAX_TRACKS = 8
# A face may be out of sight this long and still be the same visit.
_LOST_SECONDS = 1.0
# After a gap in the video this long, nothing that was seen before it counts.
_STALE_SECONDS = 3.0
_IDLE_FOLLOW_SECONDS = 0.22
# The whole frame is searched at once on motion, but only this often while a face is held...
_BUSY_SEARCH_SECONDS = 0.5
# ...and this often even when nothing seems to move.
_QUIET_SEARCH_SECONDS = 1.5
_SAME_FACE_OVERLAP = 0.3
_REACH_FACES = 3.0


@dataclass(eq=False)
class Track:
    number: int
    face: Face
    seen_at: float
    lost: bool = False
    # Set when the face was out of sight, so that somebody else may now be in its place.
    interrupted: bool = False
    # Set by the caller while it does not need the face in every frame.
    idle: bool = False


class Tracker:
    def __init__(self) -> None:
        self.tracks: list[Track] = []
        self._numbers = itertools.count(1)
        self._searched: Thumbnail | None = None
        self._searched_at = -math.inf

    def update(
        self, localizer: Localizer, frame: Array, seconds: float, smallest: float
    ) -> list[Track]:
        """Move `tracks` on to this frame, and return those that were located in it."""
        self.tracks = [
            track
            for track in self.tracks
            if 0 <= seconds - track.seen_at <= (_LOST_SECONDS if track.lost else _STALE_SECONDS)
        ]
        held = [track for track in self.tracks if not track.lost]
        due = [t for t in held if not t.idle or seconds - t.seen_at >= _IDLE_FOLLOW_SECONDS]
        located = self._follow(localizer, frame, due)
        if self._should_search(frame, seconds, just_lost=len(located) < len(due)):
            located += self._search(localizer, frame, seconds, smallest)
        for track in located:
            track.seen_at = seconds
        return [track for track in self.tracks if track in located]

    def _follow(self, localizer: Localizer, frame: Array, tracks: list[Track]) -> list[Track]:
        found = [(track, localizer.follow(frame, track.face)) for track in tracks]
        # When two tracks reach for one face, the one that moved least keeps it.
        found.sort(key=lambda pair: -pair[1].overlap(pair[0].face) if pair[1] else 0)
        located: list[Track] = []
        for track, face in found:
            if face is None or any(face.overlap(t.face) > _SAME_FACE_OVERLAP for t in located):
                track.lost = track.interrupted = True
            else:
                track.face = face
                located.append(track)
        return located

    def _should_search(self, frame: Array, seconds: float, just_lost: bool) -> bool:
        held = [track.face for track in self.tracks if not track.lost]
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
        return any(not t.lost and face.overlap(t.face) > _SAME_FACE_OVERLAP for t in self.tracks)

    def _resume(self, face: Face) -> Track | None:
        def distance(track: Track) -> float:
            return math.dist(track.face.centre, face.centre) / max(track.face.size, face.size)

        track = min((track for track in self.tracks if track.lost), key=distance, default=None)
        if track is None or distance(track) > _REACH_FACES:
            return None
        track.face, track.lost = face, False
        return track

    def _start(self, face: Face, seconds: float) -> Track | None:
        if len(self.tracks) == MAX_TRACKS:
            # A crowd in the distance must not hide the person at the door.
            least = min(self.tracks, key=lambda track: (not track.lost, track.face.size))
            if not least.lost and least.face.size * 1.2 > face.size:
                return None
            self.tracks.remove(least)
        self.tracks.append(Track(next(self._numbers), face, seconds))
        return self.tracks[-1]
