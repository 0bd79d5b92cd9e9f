"""Testing what the camera sees of someone who stands at the door."""

import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

import cv2
import numpy as np

from edge_runtime.arrays import Array
from edge_runtime.camera.feed import open_feed
from edge_runtime.checks.doorway import beside_doorway
from edge_runtime.checks.face import AssessedFace, annotate, check_sightings, sight
from edge_runtime.checks.finding import Finding
from edge_runtime.decision.visit import Visit
from edge_runtime.files import write_atomically
from edge_runtime.pipeline.parts import Parts
from edge_runtime.pipeline.recognizer import Options, Recognizer
from edge_runtime.settings.camera import WHOLE_VIEW, Zone
from edge_runtime.settings.model import Settings
from edge_runtime.updates.store import Active
from edge_runtime.vision.doorstep import Doorstep
from edge_runtime.vision.doorway import Doorway
from edge_runtime.vision.face import Face
from edge_runtime.vision.quality import MIN_FACE_PIXELS

_GOOD_FPS = 5
_YELLOW = (0, 220, 255)
# Nobody stands at the same spot each time, so the advice leaves this much room.
_LEEWAY = 0.85


@dataclass
class Watched:
    """What a few seconds of watching showed. It keeps one picture."""

    seconds: list[float] = field(default_factory=list)
    busy_ms: list[float] = field(default_factory=list)
    faces: list[AssessedFace] = field(default_factory=list)
    visits: list[Visit] = field(default_factory=list)
    image: Array | None = None
    zone: Zone = WHOLE_VIEW

    def note(self, image: Array, face: Face | None) -> None:
        if face is not None:
            self.faces.append(sight(image, face))
        if face is not None or not self.faces:
            self.image = image


def watch(
    settings: Settings, active: Active[Parts] | None, seconds: float, doorway: Doorway | None = None
) -> Watched:
    """Without a bundle it can tell only whether frames come."""
    view, recognizer, spare_mib = Watched(zone=settings.camera.zone), None, float("inf")
    options = Options.of(settings)
    if active:
        # The clock has a test of its own. This one is about the picture.
        recognizer = Recognizer(active.loaded, options, lambda name: None, doorway=doorway)
        spare_mib = settings.recognition.spare_mib(active.bundle.manifest)
    with closing(open_feed(settings.camera, spare_mib)) as feed:
        for frame in feed.frames(seconds):
            faces: list[Face] = []
            if recognizer:
                start = time.perf_counter()
                view.visits += recognizer.feed(frame.image, frame.seconds)
                view.busy_ms.append(1000 * (time.perf_counter() - start))
                faces = list(recognizer.faces.values())
            view.seconds.append(frame.seconds)
            view.note(frame.image, _subject(faces, frame.image, options.doorstep))
    view.visits += recognizer.finish() if recognizer else []
    if active and view.image is not None and not view.faces:
        # The door overlooks a face that is much too small, but the installer must hear of it.
        smallest = options.doorstep.least_width(view.image) / 3
        faces = active.loaded.localizer.find(view.image, smallest)
        view.note(view.image, _subject(faces, view.image, options.doorstep))
    return view


def _subject(faces: list[Face], image: Array, doorstep: Doorstep) -> Face | None:
    return max(faces, key=lambda face: (doorstep.in_zone(face, image), face.width), default=None)


def check_camera(view: Watched) -> Iterator[Finding]:
    if view.image is None:
        yield Finding("FAIL", "no frame came. Check the source and the cable.")
        return
    height, width = view.image.shape[:2]
    fps = (len(view.seconds) - 1) / max(view.seconds[-1] - view.seconds[0], 1e-3)
    yield Finding("ok", f"{width}x{height} at {fps:.1f} frames a second")
    if round(fps) < _GOOD_FPS:
        yield Finding("warn", "so few frames keep visitors waiting. Add light, or raise the rate.")


def check_face(settings: Settings, view: Watched) -> Iterator[Finding]:
    if view.image is not None and view.faces:
        yield from _check_place(settings, view.image, [each.face for each in view.faces])
    yield from check_sightings(view.faces, view.visits)


def _check_place(settings: Settings, image: Array, faces: list[Face]) -> Iterator[Finding]:
    doorstep = Options.of(settings).doorstep
    width, least = median(face.width for face in faces), doorstep.least_width(image)
    size = f"{width:.0f} px wide, where {least:.0f} are needed"
    if width >= least:
        yield Finding("ok", size)
    elif _LEEWAY * width >= MIN_FACE_PIXELS:
        share = max(_LEEWAY * width / min(image.shape[:2]), 0.02)
        advice = f"Move the camera closer, or under [recognition] set min_face = {share:.3f}."
        yield Finding("warn", f"{size}. {advice}")
    else:
        larger = "use its larger stream" if settings.camera.scheme else "raise width and height"
        yield Finding("warn", f"{size}. Move the camera closer, or {larger}.")
    if not doorstep.in_zone(faces[-1], image):
        across, down = faces[-1].centre / image.shape[1::-1]
        place = f"outside the zone, at {across:.2f} across and {down:.2f} down"
        yield Finding("warn", f"{place}. Widen the zone, which a --snapshot shows.")


def check_speed(view: Watched) -> Iterator[Finding]:
    if view.busy_ms:
        usual, worst = median(view.busy_ms), max(view.busy_ms)
        yield Finding("ok", f"a frame takes {usual:.1f} ms, and the slowest took {worst:.1f}")


def save_snapshot(view: Watched, path: Path, doorway: Doorway | None = None) -> Iterator[Finding]:
    if view.image is None:
        return
    image = annotate(view.image, view.faces[-1]) if view.faces else view.image.copy()
    if view.zone != WHOLE_VIEW:
        left, top, right, bottom = (
            np.multiply(view.zone, image.shape[1::-1] * 2).astype(int).tolist()
        )
        cv2.rectangle(
            image, (left, top), (right - 1, bottom - 1), _YELLOW, max(len(image) // 240, 2)
        )
    if doorway:
        image = beside_doorway(image, doorway)
    write_atomically(path, cv2.imencode(path.suffix, image)[1].tobytes(), 0o600)
    yield Finding("ok", f"saved as {path}")
