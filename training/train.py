"""From a folder of people to a signed bundle."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from edge_runtime.bundle.archive import Bundle, open_bundle
from edge_runtime.bundle.contents import Contents
from edge_runtime.bundle.roster import Person, Rules
from edge_runtime.camera.recordings import listing
from edge_runtime.errors import FacelatchError
from edge_runtime.files import write_atomically
from edge_runtime.vision.face import Face
from edge_runtime.vision.warp import STANDARD_LANDMARKS
from export.drawn_face import drawn_face
from export.history.amending import without
from export.history.changes import summary
from export.history.store import Ledger
from export.history.trainings import Training, last_bundle, remember_training, trainings
from export.keys import default_key_path, ensure_key, site_lock
from export.memory import DEFAULT_EXPORT_MIB, check_memory_need
from export.signing import sign
from training.assemble import assemble
from training.calibration.result import Calibrated
from training.enrolment import face_cache
from training.enrolment.enrol import Enroller
from training.enrolment.folder import is_media, name_of, person_folders
from training.enrolment.reading import Photo, Problem, Progress
from training.roster.census import Census
from training.roster.doubles import returned_leavers
from training.roster.files import site_files
from training.roster.identities import short
from training.stages import Choices, Stages

DEFAULT_FALSE_ACCEPT = 1e-4


@dataclass(frozen=True)
class Trained:
    bundle: Bundle
    calibrated: Calibrated
    # How many faces stand for each person.
    faces: dict[str, int]
    problems: list[Problem]
    notes: list[str]
    # Lines that say who was added, changed or removed since the last bundle.
    changes: list[str] = field(default_factory=list)
    # With `skip_unusable`, those who were left out, each with why and what to do.
    refused: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class TrainingOptions:
    """What a training remembers, so that it can be repeated."""

    choices: Choices
    false_accept: float
    strangers: str | None
    memory_mib: int


@dataclass(frozen=True)
class FittedFaces:
    """All that comes of reading the photos."""

    contents: Contents
    calibrated: Calibrated
    # For each person, the digest of the file behind each face.
    digests: Mapping[str, Collection[str]]
    refused: dict[str, str]
    notes: list[str]
    contact_sheet: bytes | None = None


def train(
    people: str | Path,
    output: str | Path,
    choices: Choices | None = None,
    *,
    key: str | Path | None = None,
    false_accept: float = DEFAULT_FALSE_ACCEPT,
    strangers: str | Path | None = None,
    memory_mib: int = DEFAULT_EXPORT_MIB,
    progress: Progress = lambda results, total: results,
    report: Callable[[Problem], None] = lambda problem: None,
    skip_unusable: bool = False,
    by: str = "",
) -> Trained:
    """`report` hears of each unusable file at once, since one of them may stop the training.

    With `skip_unusable`, a person without a usable photo is left out and stops nothing.
    """
    if not 0 < false_accept < 1:
        raise FacelatchError(f"The false-accept rate {false_accept} must lie between 0 and 1.")
    people, output, key = Path(people), Path(output), Path(key or default_key_path())
    options = TrainingOptions(
        choices or Choices(), false_accept, (strangers and str(strangers)) or None, memory_mib
    )
    _require_safe_output(output, key)
    for folder in () if _has_only_a_roster(people) else person_folders(people):
        name_of(folder)
    problems: list[Problem] = []

    def note(problem: Problem) -> None:
        problems.append(problem)
        report(problem)

    with site_lock(key):
        ensure_key(key)
        ledger = Ledger(key, people)
        census = Census(ledger, people, output)
        if not (census.site.people or census.site.cardholders):
            raise FacelatchError(
                " ".join([f"{people}: nobody is left to enrol.", *census.site.notes[:1]])
                + " Add a person's folder, or run 'facelatch restore'."
            )
        for loose in filter(is_media, listing(people)):
            note(Problem("", loose, "not in a person's folder"))
        if census.site.people:
            faces = fit_faces(people, census, options, progress, note, skip_unusable)
        else:
            faces = _no_faces(options, census.site.rules)
        recipe = replace(faces.contents.recipe, cardholders=census.site.cardholders)
        contents = Contents(recipe, faces.contents.members, faces.contents.read)
        notes = [*census.site.notes, *census.notes, *faces.notes]
        notes += check_memory_need(output, contents, memory_mib)
        photos = {p.id: set(map(short, faces.digests.get(p.name, ()))) for p in recipe.everybody}
        bundle = sign(ledger, output, contents, "train", by, photos)
        revision = ledger.history.revisions[bundle.manifest.history.id]
        census.save(revision.id)
        remember_training(key, output, Training(str(people.resolve()), _remembered(options)))
    if faces.contact_sheet:
        sheet = Path(f"{output}.poses.png")
        write_atomically(sheet, faces.contact_sheet, 0o600)
        notes.append(f"{sheet} shows the pose clusters. Check that each row holds one pose.")
    if bundle.manifest.history.lockdown:
        notes.append("The site is still locked down. 'facelatch lockdown --lift' ends that.")
    counts = {name: len(own) for name, own in faces.digests.items()}
    changes = summary(ledger.history, revision.changes)
    return Trained(bundle, faces.calibrated, counts, problems, notes, changes, faces.refused)


def retrain(
    people: Path,
    key: Path,
    output: Path,
    *,
    progress: Progress = lambda results, total: results,
    report: Callable[[Problem], None] = lambda problem: None,
    skip_unusable: bool = False,
    by: str = "",
) -> Trained:
    """Train as this folder was last trained, to the same file. `output` is for a first time."""
    with site_lock(key):
        output = last_bundle(key, people) or output
        options = last_options(key, output)
        return train(
            people,
            output,
            options.choices,
            key=key,
            false_accept=options.false_accept,
            strangers=options.strangers,
            memory_mib=options.memory_mib,
            progress=progress,
            report=report,
            skip_unusable=skip_unusable,
            by=by,
        )


def last_options(key: Path, bundle: Path) -> TrainingOptions:
    """As remembered, or else as far as the bundle tells, or else the defaults."""
    if saved := trainings(key).get(bundle.resolve(), Training()).choices:
        return TrainingOptions(Choices(**saved.pop("choices")), **saved)
    if not bundle.exists():
        return TrainingOptions(Choices(), DEFAULT_FALSE_ACCEPT, None, DEFAULT_EXPORT_MIB)
    manifest = open_bundle(bundle, check_members=False).manifest
    recipe, memory_mib = manifest.recipe, max(DEFAULT_EXPORT_MIB, *manifest.memory_mib.values())
    choices = Choices(recipe.method, recipe.localizer)
    return TrainingOptions(choices, recipe.calibration.false_accept, None, memory_mib)


def fit_faces(
    people: Path,
    census: Census,
    options: TrainingOptions,
    progress: Progress,
    report: Callable[[Problem], None],
    skip_unusable: bool,
) -> FittedFaces:
    stages = Stages(options.choices)
    enroller = Enroller(stages.new_finder, stages.recipe, stages.signatures, progress, report)
    enrolment = enroller.enrol(people, census.paths(), census.barred)
    photos = enrolment.photos
    if not (skip_unusable and photos):
        enrolment.require_everybody(people)
    for name, leaver in returned_leavers(people, census, enroller, photos).items():
        census.remove_double(name, leaver)
        face_cache.erase(digests=[photo.digest for photo in photos.pop(name)])
    if not photos:
        return _no_faces(options, census.site.rules)
    outsiders = enroller.strangers(Path(options.strangers)) if options.strangers else {}
    fitted = stages.fit(photos)
    calibrated = stages.calibrate(photos, outsiders, options.false_accept)
    enrolled = [person for person in census.site.people if person.name in photos]
    method, rules = options.choices.method, census.site.rules
    return FittedFaces(
        assemble(method, stages.localizer, enrolled, rules, fitted, calibrated),
        calibrated,
        {name: [photo.digest for photo in own] for name, own in photos.items()},
        enrolment.refused,
        [*calibrated.notes, *stages.notes],
        stages.fusion.contact_sheet if stages.fusion else None,
    )


def _has_only_a_roster(people: Path) -> bool:
    """Cardholders need no folders."""
    if not people.is_dir() or any(map(Path.is_dir, listing(people))):
        return False
    rosters, _ = site_files(people)
    return bool(rosters)


def _no_faces(options: TrainingOptions, rules: Rules | None) -> FittedFaces:
    """As when the last person with a face has been removed, so the door needs no other mode.

    The stages cannot be fitted to nobody. They are fitted to a drawn face, which is then cut out.
    """
    choices = Choices(models=options.choices.models)
    stages, face = Stages(choices), Face(np.array([0, 0, 112, 112]), STANDARD_LANDMARKS, 1.0)
    features = stages.method.describe(drawn_face(), face) | {"poor": np.array(False)}
    photos, drawn = {"": [Photo(Path(), features)]}, Person("")
    calibrated = stages.calibrate(photos, {}, options.false_accept)
    whole = assemble(
        choices.method, stages.localizer, [drawn], rules, stages.fit(photos), calibrated
    )
    return FittedFaces(
        without(whole, {drawn.id}),
        Calibrated(calibrated.calibration, *np.empty((4, 0))),
        {},
        {},
        stages.notes,
    )


def _remembered(options: TrainingOptions) -> dict[str, Any]:
    """With paths that hold from any working folder."""
    saved = asdict(options)
    for holder, name in (saved, "strangers"), (saved["choices"], "models"):
        holder[name] = holder[name] and str(Path(holder[name]).resolve())
    return saved


def _require_safe_output(output: Path, key: Path) -> None:
    if output.is_dir():
        raise FacelatchError(
            f"{output}: is a folder. Name a file, such as {output / 'door.bundle'}."
        )
    if output.resolve() in {key.resolve(), Path(f"{key}.pub").resolve()} or is_media(output):
        raise FacelatchError(f"{output}: is the name of a key, a photo or a clip. Choose another.")
