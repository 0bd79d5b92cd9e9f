"""Watching a scene with a bundle, away from a door."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from edge_runtime.arrays import Array
from edge_runtime.bundle.archive import open_bundle
from edge_runtime.bundle.keys import load_public_key
from edge_runtime.bundle.manifest import Recipe
from edge_runtime.bundle.networks import Networks
from edge_runtime.camera.recordings import DEFAULT_FPS, is_photo, read_frames
from edge_runtime.decision import case
from edge_runtime.decision.access import Access
from edge_runtime.decision.evidence import Evidence
from edge_runtime.decision.visit import Visit
from edge_runtime.pipeline.parts import Parts, load_parts
from edge_runtime.pipeline.recognizer import Options, Recognizer
from edge_runtime.reasons import Reason
from edge_runtime.vision.photo import find_in_photo


def access_now(recipe: Recipe, door: str | None = None) -> case.Access:
    """The bundle's roster and rules, by this computer's clock."""
    access = Access(recipe.people, recipe.rules, door)
    return lambda name: access.refusal(name, datetime.now(UTC))


def open_recognizer(
    bundle: str | Path,
    *,
    trusted_key: str | Path | None = None,
    door: str | None = None,
    liveness: bool = True,
) -> Recognizer:
    """A recognizer for one scene, with the bundle's roster and rules."""
    opened = open_bundle(Path(bundle), load_public_key(Path(trusted_key)) if trusted_key else None)
    parts = load_parts(opened, Networks())
    return Recognizer(parts, Options(liveness), access_now(opened.recipe, door))


def play(
    parts: Parts, options: Options, access: case.Access, source: Path, fps: float = DEFAULT_FPS
) -> Iterator[Visit]:
    recognizer = Recognizer(parts, options, access)
    for seconds, frame in read_frames(source, fps):
        yield from (
            _name_faces(parts, frame) if is_photo(source) else recognizer.feed(frame, seconds)
        )
    yield from recognizer.finish()


def _name_faces(parts: Parts, photo: Array) -> Iterator[Visit]:
    for number, face in enumerate(find_in_photo(parts.localizer, photo), start=1):
        person = nearest = None
        evidence = Evidence(parts.thresholds)
        if parts.names:
            reading, ranking = parts.method.read(photo, face), parts.new_ranking()
            ranking.update(photo, face, reading)
            evidence.add(reading.match)
            if reading.clear and len(evidence.candidates) == 1:
                person = parts.names[evidence.candidates[0]]
            nearest = person or parts.names[int(ranking.posterior.argmax())]
        reason = Reason.STILL_PHOTO if evidence.candidates else Reason.UNKNOWN
        yield Visit(False, reason, person, nearest, 0, number, 1, face.pixels)
