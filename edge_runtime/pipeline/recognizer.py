"""Frames in, visits out: the one pipeline behind replay, evaluation and the door."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from edge_runtime.arrays import Array
from edge_runtime.decision.case import Criteria, Permission
from edge_runtime.decision.factors import Credential, Credentials
from edge_runtime.decision.open_visits import OpenVisits
from edge_runtime.decision.visit import Look, Sighting, Visit
from edge_runtime.errors import FacelatchError
from edge_runtime.pipeline.parts import Parts
from edge_runtime.reasons import Reason
from edge_runtime.settings.model import Settings
from edge_runtime.vision.change import Glimpse
from edge_runtime.vision.doorstep import Approach, Doorstep
from edge_runtime.vision.doorway import Doorway
from edge_runtime.vision.face import Face
from edge_runtime.vision.liveness import Sign
from edge_runtime.vision.quality import READABLE, Quality, assess, is_facing
from edge_runtime.vision.tracker import Located, Tracker

# Shares of the least width of a face at the door: a step back from it, and the smallest followed.
_CLOSE = 0.8
_FOLLOWED = 2 / 3
# A portrait is this many faces wide, which leaves enough around one to enrol from it.
_PORTRAIT_FACES = 2.2


@dataclass(frozen=True)
class Options:
    liveness: bool = True
    doorstep: Doorstep = field(default_factory=Doorstep)
    # Whether each visit carries a picture of the face.
    portraits: bool = False

    @staticmethod
    def of(settings: Settings) -> "Options":
        recognition = settings.recognition
        return Options(recognition.liveness, Doorstep(recognition.min_face, settings.camera.zone))


@dataclass
class _Followed:
    """What seeing keeps of a track. Nothing here says who it is."""

    approach: Approach
    # False for a frame that is too badly localized to score.
    well_localized: Callable[[Face], bool]
    glimpse: Glimpse | None = None


class Recognizer:
    """Follows one scene. `permission` says why a recognized person may not enter now, if so."""

    def __init__(
        self,
        parts: Parts,
        options: Options,
        permission: Permission,
        credentials: Credentials | None = None,
        doorway: Doorway | None = None,
    ) -> None:
        self.doorway = doorway or Doorway()
        self._parts, self._options = parts, options
        self._permission, self._credentials = permission, credentials
        self._tracker = Tracker()
        self._visits = OpenVisits(self._criteria())
        self._followed: dict[int, _Followed] = {}

    def watch(self, frame: Array, seconds: float) -> Iterator[Visit]:
        """Take a BGR frame and its time on a steady clock. Yields each visit as it is decided."""
        _require_bgr(frame)
        return map(self._marked, self._decide(frame, seconds))

    def _decide(self, frame: Array, seconds: float) -> Iterator[Visit]:
        """Localize and track, reject outliers, score, weigh and fuse, decide."""
        visits, localizer = self._visits, self._parts.localizer
        near = self._options.doorstep.least_width(frame)
        resting = visits.resting(seconds)
        located = self._tracker.update(localizer, frame, seconds, _FOLLOWED * near, resting)
        if self._options.liveness:
            self.doorway.observe(frame, list(self.faces.values()), seconds, near)
        sightings = {each.track: self._sight(frame, each, seconds) for each in located}
        yield from visits.see(sightings.values(), seconds)
        for track in visits.due():
            face = localizer.refine(frame, sightings[track].face)
            if not self._followed[track].well_localized(face):
                continue
            if look := self._look(frame, track, face):
                yield from visits.weigh(look)
            else:
                visits.discard(track)
        yield from visits.review()
        for track in self._followed.keys() - self._tracker.numbers:
            del self._followed[track]

    def feed(self, frame: Array, seconds: float) -> list[Visit]:
        """`watch`, for a caller who can wait until the whole frame is done."""
        return list(self.watch(frame, seconds))

    def present(self, credentials: Iterable[Credential], seconds: float) -> Iterator[Visit]:
        """Take what the readers have given since the last call, if anything."""
        for credential in credentials:
            yield from self._visits.present(credential, seconds)
        yield from self._visits.review_credentials(seconds)

    def finish(self) -> list[Visit]:
        """End the scene, and every visit that is still open."""
        self._tracker.clear()
        return list(map(self._marked, self._visits.finish()))

    def switch(self, parts: Parts) -> None:
        """Go on with another bundle."""
        self._parts = parts
        for followed in self._followed.values():
            followed.well_localized = parts.new_ranking.new_gate()
        self._visits.switch(self._criteria())

    @property
    def faces(self) -> dict[int, Face]:
        """The faces in view, by track."""
        return self._tracker.faces

    @property
    def someone_waits(self) -> bool:
        return self._visits.someone_waits

    def _sight(self, frame: Array, located: Located, seconds: float) -> Sighting:
        (track, face, interrupted), doorstep = located, self._options.doorstep
        if track not in self._followed:
            self._followed[track] = _Followed(
                Approach(doorstep), self._parts.new_ranking.new_gate()
            )
        followed, hindrance = self._followed[track], None
        if not followed.approach.at_door(face, frame, seconds):
            hindrance = Reason.TOO_FAR
        elif not is_facing(face):
            hindrance = Reason.NOT_FACING
        glimpse = followed.glimpse
        still = glimpse is not None and glimpse.frozen_in(frame)
        changed = glimpse is not None and not still and not glimpse.resembles(frame, face)
        if hindrance and not still:
            followed.glimpse = Glimpse(frame, face)
        close = face.width >= _CLOSE * doorstep.least_width(frame) and doorstep.in_zone(face, frame)
        return Sighting(track, face, hindrance, close, interrupted, changed, still)

    def _look(self, frame: Array, track: int, face: Face) -> Look | None:
        """None for a picture so poor that it would match other poor ones."""
        self._followed[track].glimpse = Glimpse(frame, face)
        if (quality := assess(frame, face)).short_of(READABLE):
            return None
        reading = self._parts.method.read(frame, face)
        if not reading.clear:
            return None
        posterior = partial(self._parts.new_ranking.frame_posterior, frame, face, reading)
        portrait = _portrait(frame, face) if self._options.portraits else None
        return Look(
            track, reading, posterior, partial(self._sign_of_life, frame, face, quality), portrait
        )

    def _sign_of_life(self, frame: Array, face: Face, quality: Quality) -> Sign | Reason:
        liveness = self._parts.liveness
        return (
            liveness.sign(frame, face, self.doorway, quality)
            if liveness
            else Reason.NO_LIVENESS_MODEL
        )

    def _marked(self, visit: Visit) -> Visit:
        checked = self.doorway.known or self.doorway.live
        return replace(visit, doorway=checked) if self._options.liveness else visit

    def _criteria(self) -> Criteria:
        parts, never_grants = self._parts, None
        if not parts.calibration.grants:
            never_grants = Reason.UNCALIBRATED
        elif self._options.liveness and parts.liveness is None:
            never_grants = Reason.NO_LIVENESS_MODEL
        return Criteria(
            parts.names,
            parts.thresholds,
            parts.method.different_below,
            parts.new_ranking,
            self._permission,
            self._options.liveness and never_grants is None,
            never_grants,
            self._credentials,
        )


def _portrait(frame: Array, face: Face) -> Array:
    reach = _PORTRAIT_FACES * face.size / 2
    left, top, right, bottom = np.r_[face.centre - reach, face.centre + reach].clip(0).astype(int)
    return frame[top:bottom, left:right].copy()


def _require_bgr(frame: Array) -> None:
    if frame.dtype != np.uint8 or frame.shape[2:] != (3,) or not frame.size:
        raise FacelatchError(
            f"A frame must be (height, width, 3) uint8 BGR, not {frame.shape} {frame.dtype}."
        )
