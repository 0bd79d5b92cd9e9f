"""From a folder of people to a signed bundle."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from edge_runtime.bundle.archive import Bundle
from edge_runtime.camera.recordings import listing
from edge_runtime.errors import FacelatchError
from edge_runtime.files import write_atomically
from export.keys import default_key_path
from export.memory import DEFAULT_EXPORT_MIB, check_memory_need
from export.signing import write_bundle
from training.assemble import assemble
from training.calibration.result import Calibrated
from training.enrolment.enrol import Enroller
from training.enrolment.folder import is_media, name_of, person_folders
from training.enrolment.reading import Problem, Progress
from training.roster.site import read_site
from training.roster.trainings import remember_training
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
) -> Trained:
    """`report` hears of each unusable file at once, since one of them may stop the training."""
    if not 0 < false_accept < 1:
        raise FacelatchError(f"The false-accept rate {false_accept} must lie between 0 and 1.")
    people, output, key = Path(people), Path(output), Path(key or default_key_path())
    choices = choices or Choices()
    _require_safe_output(output, key)
    folders = [(name_of(folder), folder) for folder in person_folders(people)]
    site = read_site(people, [name for name, _ in folders])
    if not site.people:
        raise FacelatchError(f"{people}: everybody in it has been removed. Add a person's folder.")
    stages = Stages(choices)
    problems: list[Problem] = []

    def note(problem: Problem) -> None:
        problems.append(problem)
        report(problem)

    for loose in filter(is_media, listing(people)):
        note(Problem("", loose, "not in a person's folder"))
    enroller = Enroller(stages.new_finder, stages.recipe, stages.signatures, progress, note)
    by_name = dict(folders)
    photos = enroller.residents(people, {p.name: by_name[p.name] for p in site.people})
    outsiders = enroller.strangers(Path(strangers)) if strangers else {}
    fitted = stages.fit(photos)
    calibrated = stages.calibrate(photos, outsiders, false_accept)
    contents = assemble(
        choices.method, stages.localizer, site.people, site.rules, fitted, calibrated
    )
    notes = [
        *site.notes,
        *calibrated.notes,
        *stages.notes,
        *check_memory_need(output, contents, memory_mib),
    ]
    bundle = write_bundle(output, contents, key)
    remember_training(key, people, output)
    if stages.fusion and stages.fusion.contact_sheet:
        sheet = Path(f"{output}.poses.png")
        write_atomically(sheet, stages.fusion.contact_sheet, 0o600)
        notes.append(f"{sheet} shows the pose clusters. Check that each row holds one pose.")
    return Trained(bundle, calibrated, {n: len(own) for n, own in photos.items()}, problems, notes)


def _require_safe_output(output: Path, key: Path) -> None:
    if output.is_dir():
        raise FacelatchError(
            f"{output}: is a folder. Name a file, such as {output / 'door.bundle'}."
        )
    if output.resolve() in {key.resolve(), Path(f"{key}.pub").resolve()} or is_media(output):
        raise FacelatchError(f"{output}: is the name of a key, a photo or a clip. Choose another.")
