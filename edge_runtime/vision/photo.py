"""Finding faces in a still, whose size and framing can be anything."""

import math

import cv2

from edge_runtime.arrays import Array
from edge_runtime.vision.face import SURE, Face, Localizer
from edge_runtime.vision.roll import residual_roll

# Each search looks for faces down to this share of the shorter side.
_SEARCHES = (1 / 12, 1 / 36, 1 / 96)
_SMALLEST_PIXELS = 20
_TURNS = (None, cv2.ROTATE_90_CLOCKWISE, cv2.ROTATE_90_COUNTERCLOCKWISE, cv2.ROTATE_180)
# Both in the detector's confidence: what a face loses by reading as upside down, and what the
# photo gains by being left as it was saved.
_DOUBT_COST = 0.1
_AS_SAVED = 0.015


def find_in_photo(localizer: Localizer, image: Array) -> list[Face]:
    """The faces of the coarsest search that finds any, the most prominent first."""
    shorter = min(image.shape[:2])
    for smallest in dict.fromkeys(max(share * shorter, _SMALLEST_PIXELS) for share in _SEARCHES):
        found = (localizer.follow(image, face) for face in localizer.find(image, smallest))
        faces: list[Face] = []
        for face in filter(None, found):
            if all(face.overlap(other) < 0.5 for other in faces):
                faces.append(localizer.refine(image, face))
        if faces:
            return sorted(faces, key=lambda face: -prominence(face, image))
    return []


def find_upright(localizer: Localizer, image: Array) -> tuple[Array, list[Face]]:
    """The photo turned so that its faces stand upright, as a scan's may not, and those faces."""
    best: tuple[Array, list[Face]] = image, []
    best_sureness = -math.inf
    for turn in _TURNS:
        turned = image if turn is None else cv2.rotate(image, turn)
        faces = find_in_photo(localizer, turned)
        if not faces:
            continue
        # The detector finds a face in many an upside-down one, but is less sure of it.
        doubt = (1 - math.cos(math.radians(residual_roll(turned, faces[0])))) / 2
        sureness = faces[0].confidence - _DOUBT_COST * doubt + _AS_SAVED * (turn is None)
        if sureness > best_sureness:
            best, best_sureness = (turned, faces), sureness
        if sureness >= SURE + _AS_SAVED:
            break
    return best


def prominence(face: Face, image: Array) -> float:
    """A face's size, halved where it touches the picture's edge, as bystanders do."""
    left, top, width, height = face.box.tolist()
    room = min(left, top, image.shape[1] - left - width, image.shape[0] - top - height)
    return face.size if room > 0.05 * width else face.size / 2
