"""Which faces stand for each person, and why the other files do not."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from edge_runtime.camera.recordings import listing
from edge_runtime.errors import FacelatchError
from training.enrolment.face_cache import FaceCache
from training.enrolment.faces import Finder
from training.enrolment.folder import files_under
from training.enrolment.identity import Signatures, keep_own_faces
from training.enrolment.reading import Photo, Problem, Progress, read_files

_NAMES_IN_A_MESSAGE = 10


def some_of(names: list[str]) -> str:
    more = len(names) - _NAMES_IN_A_MESSAGE
    return ", ".join(names[:_NAMES_IN_A_MESSAGE]) + f" and {more} more" * (more > 0)


class NoUsablePhotoError(FacelatchError):
    def __init__(self, people: Path, names: list[str]) -> None:
        super().__init__(
            f"{people}: no usable photo of {some_of(names)}. "
            "Add sharp, well-lit photos of that person alone, or delete the folder."
        )
        self.names = names


@dataclass(frozen=True)
class Enroller:
    new_finder: Callable[[], Finder]
    # What the faces are described for; cached faces of another recipe are not used.
    recipe: str
    # None for a method that is too weak to tell whose photo is whose.
    signatures: Signatures | None
    progress: Progress
    report: Callable[[Problem], None]

    def residents(self, people: Path, folders: Mapping[str, Path]) -> dict[str, list[Photo]]:
        photos = self._read(people, {name: files_under(folder) for name, folder in folders.items()})
        if self.signatures and (found := {name: own for name, own in photos.items() if own}):
            kept, problems = keep_own_faces(found, self.signatures)
            photos |= kept
            for problem in problems:
                self.report(problem)
        if empty := [name for name, own in photos.items() if not own]:
            raise NoUsablePhotoError(people, empty)
        return photos

    def strangers(self, folder: Path) -> dict[str, list[Photo]]:
        """Each entry of `folder`, a file or a folder, is one stranger."""
        if not folder.is_dir():
            raise FacelatchError(f"{folder}: no such folder. Name one with photos of strangers.")
        entries = {str(e): files_under(e) if e.is_dir() else [e] for e in listing(folder)}
        photos = {name: own for name, own in self._read(folder, entries).items() if own}
        if not photos:
            raise FacelatchError(f"{folder}: holds no usable photo of a stranger. Add some.")
        return photos

    def _read(self, root: Path, files: Mapping[str, list[Path]]) -> dict[str, list[Photo]]:
        pairs = [(name, path) for name, paths in files.items() for path in paths]
        found = read_files(pairs, self.new_finder, FaceCache(root, self.recipe), self.progress)
        photos: dict[str, list[Photo]] = {name: [] for name in files}
        for name, path in pairs:
            photos[name] += [Photo(path, features) for features in found[path].faces]
            if found[path].problem:
                self.report(Problem(name, path, found[path].problem))
        return photos
