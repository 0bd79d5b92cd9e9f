"""Noticing a leaver who comes back as a newcomer, with other or re-saved photos.

The history keeps no face. But a leaver's folder stays until it is deleted or erased, so its photos
are read again for the comparison, and nothing of them is kept.
"""

from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path

from edge_runtime.arrays import unit
from export.history.records import Entry
from training.enrolment.enrol import Enroller
from training.enrolment.face_cache import FaceCache
from training.enrolment.reading import Photo, Problem, read_files
from training.roster.census import Census

# The cosine above which two faces are one person's or twins'.
_SAME_PERSON = 0.6
# These bound what a hire costs at a site with many leavers.
_LATEST_LEAVERS = 100
_FILES_EACH = 2


def returned_leavers(
    people: Path, census: Census, enroller: Enroller, photos: Mapping[str, list[Photo]]
) -> dict[str, Entry]:
    """Each newcomer who has a leaver's face, with that leaver."""
    newcomers, signatures = (
        [name for name in census.newcomers if name in photos],
        enroller.signatures,
    )
    if not newcomers or signatures is None:
        return {}
    leavers = dict(_files_of_leavers(census))
    unsaved = FaceCache(people, enroller.recipe)
    read = read_files(
        [("", path) for path in leavers], enroller.new_finder, unsaved, enroller.progress
    )
    faces = [photo for _, found in read if not isinstance(found, Problem) for photo in found]
    if not faces:
        return {}
    theirs = signatures([face.features for face in faces])
    returned = {}
    for name in newcomers:
        cosines = theirs @ unit(signatures([photo.features for photo in photos[name]]).sum(axis=0))
        if cosines.max() >= _SAME_PERSON:
            returned[name] = leavers[faces[cosines.argmax()].path]
    return returned


def _files_of_leavers(census: Census) -> Iterator[tuple[Path, Entry]]:
    folders = [(folder.entry, folder) for folder in census.left_out if folder.entry]
    for entry, folder in sorted(folders, key=lambda pair: -pair[0].serial)[:_LATEST_LEAVERS]:
        own = (path for path, digest in folder.photos.items() if digest in entry.photos)
        yield from ((path, entry) for path in islice(own, _FILES_EACH))
