"""Which faces stand for each person, and why the other files do not."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from edge_runtime.camera.recordings import listing
from edge_runtime.errors import FacelatchError
from training.enrolment.face_cache import FaceCache
from training.enrolment.faces import Finder
from training.enrolment.folder import files_under
from training.enrolment.identity import Signatures, is_same_person, keep_own_faces
from training.enrolment.reading import Barred, Photo, Problem, Progress, nothing_barred, read_files

_NAMES_IN_A_MESSAGE = 10
_ADD_PHOTOS = "Add sharp, well-lit photos of that person alone, or delete the folder."
_NO_PHOTO = f"has no usable photo. {_ADD_PHOTOS}"
# Its faces can all be one caller's, so only the name gives it away.
_FRIGATE_ATTEMPTS = "train"
_FRIGATE_ADVICE = (
    "is where Frigate keeps everybody whom it has seen. Move it out of the people folder. "
    "If it is one person, give it their name."
)


def some_of(names: list[str]) -> str:
    more = len(names) - _NAMES_IN_A_MESSAGE
    return ", ".join(names[:_NAMES_IN_A_MESSAGE]) + f" and {more} more" * (more > 0)


class NoUsablePhotoError(FacelatchError):
    def __init__(self, people: Path, names: list[str]) -> None:
        super().__init__(f"{people}: no usable photo of {some_of(names)}. {_ADD_PHOTOS}")
        self.names = names


@dataclass(frozen=True)
class Enrolment:
    photos: dict[str, list[Photo]]
    # Those who cannot be enrolled, each with why and what to do.
    refused: dict[str, str]

    def require_everybody(self, people: Path) -> None:
        if mixed := [name for name, why in self.refused.items() if why != _NO_PHOTO]:
            more = f" The same goes for {some_of(mixed[1:])}." * (len(mixed) > 1)
            raise FacelatchError(f"{people / mixed[0]}: {self.refused[mixed[0]]}{more}")
        if self.refused:
            raise NoUsablePhotoError(people, list(self.refused))


@dataclass(frozen=True)
class Advice:
    """Whether a photo should be added, and a sentence or two that say why."""

    usable: bool
    text: str


@dataclass(frozen=True)
class Enroller:
    new_finder: Callable[[], Finder]
    # What the faces are described for; cached faces of another recipe are not used.
    recipe: str
    # None for a method that is too weak to tell whose photo is whose.
    signatures: Signatures | None
    progress: Progress = lambda results, total: results
    report: Callable[[Problem], None] = lambda problem: None

    def enrol(
        self, people: Path, folders: Mapping[str, Path], barred: Barred = nothing_barred
    ) -> Enrolment:
        """Everybody who can be enrolled. One person's photos never stop the others."""
        refused = {name: _FRIGATE_ADVICE for name in folders if name == _FRIGATE_ATTEMPTS}
        files = {name: files_under(path) for name, path in folders.items() if name not in refused}
        photos = {name: own for name, own in self._read(people, files, barred).items() if own}
        if self.signatures and photos:
            sorted_out = keep_own_faces(photos, self.signatures)
            photos = {name: own for name, own in sorted_out.photos.items() if own}
            refused |= sorted_out.mixed
            for problem in sorted_out.problems:
                self.report(problem)
        without = [name for name in folders if name not in photos]
        return Enrolment(photos, {name: refused.get(name, _NO_PHOTO) for name in without})

    def residents(self, people: Path, folders: Mapping[str, Path]) -> dict[str, list[Photo]]:
        enrolment = self.enrol(people, folders)
        enrolment.require_everybody(people)
        return enrolment.photos

    def strangers(self, folder: Path) -> dict[str, list[Photo]]:
        """Each entry of `folder`, a file or a folder, is one stranger."""
        if not folder.is_dir():
            raise FacelatchError(f"{folder}: no such folder. Name one with photos of strangers.")
        entries = {str(e): files_under(e) if e.is_dir() else [e] for e in listing(folder)}
        photos = {name: own for name, own in self._read(folder, entries).items() if own}
        if not photos:
            raise FacelatchError(f"{folder}: holds no usable photo of a stranger. Add some.")
        return photos

    def advise(self, file: Path, folder: Path) -> Advice:
        """On one photo or clip for the person whose folder this is, or will be. Writes nothing."""
        others = [path for path in files_under(folder) if path != file] if folder.is_dir() else []
        pairs = [("", path) for path in (file, *others)]
        cache = FaceCache(folder.parent, self.recipe)
        new, *old = (r for _, r in read_files(pairs, self.new_finder, cache, self.progress))
        if isinstance(new, Problem):
            return Advice(False, f"{new.why[0].upper()}{new.why[1:]}. Try another photo.")
        own = [photo for result in old if not isinstance(result, Problem) for photo in result]
        if self.signatures and own and not is_same_person(new, own, self.signatures):
            return Advice(False, "This looks like someone else than this person's other photos.")
        return Advice(True, "This photo is good.")

    def _read(
        self, root: Path, files: Mapping[str, list[Path]], barred: Barred = nothing_barred
    ) -> dict[str, list[Photo]]:
        pairs = [(name, path) for name, paths in files.items() for path in paths]
        cache = FaceCache(root, self.recipe)
        photos: dict[str, list[Photo]] = {name: [] for name in files}
        try:
            for name, result in read_files(pairs, self.new_finder, cache, self.progress, barred):
                if isinstance(result, Problem):
                    self.report(result)
                else:
                    photos[name] += result
        finally:
            cache.save()
        return photos
