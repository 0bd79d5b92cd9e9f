"""Testing what the camera sees of someone who stands at the door."""

import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

import cv2

from edge_runtime.arrays import Array
from edge_runtime.camera.feed import open_feed
from edge_runtime.checks.finding import Finding
from edge_runtime.decision.visit import Visit
from edge_runtime.files import write_atomically
from edge_runtime.pipeline.parts import Parts
from edge_runtime.pipeline.recognizer import Options, Recognizer
from edge_runtime.settings.camera import WHOLE_VIEW, Zone
from edge_runtime.settings.model import Settings
from edge_runtime.updates.store import Active
from edge_runtime.vision.doorstep import Doorstep
from edge_runtime.vision.face import Face
from edge_runtime.vision.quality import MIN_FACE_PIXELS, SOFT, Quality, measure
from edge_runtime.vision.warp import align

_GOOD_LIGHT = (60, 200)
_GOOD_FPS = 5
_GREEN = (80, 220, 80)
_YELLOW = (0, 220, 255)
# Nobody stands at the same spot each time, so the advice leaves this much room.
_LEEWAY = 0.85


@dataclass
class View:
    """What a few seconds of watching showed. It keeps one picture."""

    seconds: list[float] = field(default_factory=list)
    busy_ms: list[float] = field(default_factory=list)
    faces: list[tuple[Face, Quality]] = field(default_factory=list)
    visits: list[Visit] = field(default_factory=list)
    image: Array | None = None
    zone: Zone = WHOLE_VIEW

    def note(self, image: Array, face: Face | None) -> None:
        if face is not None:
            self.faces.append((face, measure(align(image, face.landmarks))))
        if face is not None or not self.faces:
            self.image = image


def watch(settings: Settings, active: Active[Parts] | None, seconds: float) -> View:
    """Without a bundle it can tell only whether frames come."""
    view, recognizer, spare_mib = View(zone=settings.camera.zone), None, float("inf")
    options = Options.of(settings)
    if active:
        # The clock has a test of its own. This one is about the picture.
        recognizer = Recognizer(active.loaded, options, lambda name: None)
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
        faces = active.loaded.localizer.find(
            view.image, options.doorstep.least_width(view.image) / 3
        )
        view.note(view.image, _subject(faces, view.image, options.doorstep))
    return view


def _subject(faces: list[Face], image: Array, doorstep: Doorstep) -> Face | None:
    return max(faces, key=lambda face: (doorstep.in_zone(face, image), face.width), default=None)


def check_camera(view: View) -> Iterator[Finding]:
    if view.image is None:
        yield Finding("FAIL", "no frame came. Check the source and the cable.")
        return
    height, width = view.image.shape[:2]
    fps = (len(view.seconds) - 1) / max(view.seconds[-1] - view.seconds[0], 1e-3)
    yield Finding("ok", f"{width}x{height} at {fps:.1f} frames a second")
    if round(fps) < _GOOD_FPS:
        yield Finding("warn", "so few frames keep visitors waiting. Add light, or raise the rate.")


def check_face(settings: Settings, view: View) -> Iterator[Finding]:
    if view.image is None or not view.faces:
        yield Finding(
            "warn", "none was seen. Stand at the door, and check rotation in a --snapshot."
        )
        return
    yield from _check_place(settings, view.image, [face for face, _ in view.faces])
    light = median(quality.brightness for _, quality in view.faces)
    darkest, brightest = _GOOD_LIGHT
    yield _judged(
        darkest <= light <= brightest,
        f"light {light:.0f}, where {darkest} to {brightest} is good",
        "Light the face from the front." if light < darkest else "Shade the face.",
    )
    sharpness = median(quality.sharpness for _, quality in view.faces)
    yield _judged(
        sharpness >= SOFT,
        f"sharpness {sharpness:.2f}, where under {SOFT} is blur",
        "Clean and focus the lens, and add light.",
    )
    for visit in view.visits[:3]:
        outcome = " ".join(filter(None, [visit.decision, f"({visit.reason})", visit.person]))
        yield Finding("ok" if visit.granted else "warn", outcome)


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


def check_speed(view: View) -> Iterator[Finding]:
    if view.busy_ms:
        usual, worst = median(view.busy_ms), max(view.busy_ms)
        yield Finding("ok", f"a frame takes {usual:.1f} ms, and the slowest took {worst:.1f}")


def save_snapshot(view: View, path: Path) -> Iterator[Finding]:
    if view.image is None:
        return
    image = view.image.copy()
    for face, quality in view.faces[-1:]:
        left, top, width, height = face.pixels
        cv2.rectangle(image, (left, top), (left + width, top + height), _GREEN, 2)
        for x, y in face.landmarks.tolist():
            cv2.circle(image, (round(x), round(y)), 2, _GREEN, -1)
        label = f"{width} px, light {quality.brightness:.0f}, sharpness {quality.sharpness:.2f}"
        for colour, thickness in ((0, 0, 0), 4), (_GREEN, 1):
            cv2.putText(image, label, (8, 22), cv2.FONT_HERSHEY_SIMPLEX, 0.6, colour, thickness)
    if view.zone != WHOLE_VIEW:
        size = image.shape[1::-1] * 2
        left, top, right, bottom = (
            round(z * (n - 1)) for z, n in zip(view.zone, size, strict=True)
        )
        cv2.rectangle(image, (left, top), (right, bottom), _YELLOW, max(len(image) // 240, 2))
    write_atomically(path, cv2.imencode(path.suffix, image)[1].tobytes(), 0o600)
    yield Finding("ok", f"saved as {path}")


def _judged(good: bool, figure: str, advice: str) -> Finding:
    return Finding("ok", figure) if good else Finding("warn", f"{figure}. {advice}")
