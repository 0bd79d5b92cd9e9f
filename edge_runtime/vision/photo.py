"""Finding faces in a still, whose size and framing can be anything."""

from edge_runtime.arrays import Array
from edge_runtime.vision.face import Face, Localizer

# Each search looks for faces down to this share of the shorter side.
_SEARCHES = (1 / 12, 1 / 36, 1 / 96)
_SMALLEST_PIXELS = 20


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


def prominence(face: Face, image: Array) -> float:
    """A face's size, halved where it touches the picture's edge, as bystanders do."""
    left, top, width, height = face.box.tolist()
    room = min(left, top, image.shape[1] - left - width, image.shape[0] - top - height)
    return face.size if room > 0.05 * width else face.size / 2
