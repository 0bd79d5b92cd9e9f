"""All that the desktop holds on one person, as a ZIP file to hand to them."""

import io
from pathlib import Path
from typing import IO
from zipfile import ZipFile

import msgspec

from edge_runtime.bundle.archive import open_bundle
from edge_runtime.bundle.manifest import GALLERY, PEOPLE
from edge_runtime.bundle.roster import folded
from edge_runtime.log.text import Filter, csv_lines
from firmware_config.log.site_log import SiteLog
from training.enrolment.folder import files_under, is_media
from training.people import Listed, list_changes
from training.roster.editing import whole_row


def write_person_archive(
    file: IO[bytes], person: Listed, key_path: Path, people: Path, bundle: Path
) -> None:
    """Members are numbered, so no name becomes a path. The hash of a PIN is left out."""
    log, wanted = SiteLog(key_path), Filter(person=person.id or person.name)
    files = files_under(person.folder) if person.folder else []
    # A link may lead to a file that is not theirs, such as the key.
    home = (person.folder or people).resolve()
    own = [path for path in files if is_media(path) and path.resolve().is_relative_to(home)]
    photos = {f"photos/{number}{path.suffix.lower()}": path for number, path in enumerate(own, 1)}
    record = {
        "name": person.name,
        "id": person.id,
        "former_names": person.former_names,
        "state": person.state,
        "roster": whole_row(people, person.name),
        "changes": [
            {"time": event.time, "by": event.by, "what": event.text}
            for event in list_changes(key_path, people)
            if person.id and event.person_id == person.id
        ],
        "photos": {member: _text(path.name) for member, path in photos.items()},
        "other_files": [_text(path.name) for path in files if path not in own],
        "face_template": _template(bundle, person),
    }
    with ZipFile(file, "w", strict_timestamps=False) as archive:
        archive.writestr("person.json", msgspec.json.format(msgspec.json.encode(record)))
        for member, path in photos.items():
            archive.write(path, member)
        with io.TextIOWrapper(archive.open("visits.csv", "w"), "utf-8", newline="") as table:
            table.writelines(csv_lines(log.events(wanted)))
        for picture in filter(None, (event.get("picture") for event in log.events(wanted))):
            if picture.isalnum() and (jpeg := log.picture(picture)):
                archive.writestr(f"pictures/{picture}.jpg", jpeg)


def _template(path: Path, person: Listed) -> dict[str, object]:
    """Their rows of the arrays by which a door knows them."""
    if not path.exists():
        return {}
    bundle = open_bundle(path, check_members=False)
    for index, one in enumerate(bundle.recipe.people):
        if one.id == person.id if one.id else folded(one.name) == folded(person.name):
            gallery = bundle.arrays(GALLERY)
            own = {name: rows[gallery["owner"] == index] for name, rows in gallery.items()}
            own |= {name: rows[index] for name, rows in bundle.arrays(PEOPLE).items()}
            return {name: rows.tolist() for name, rows in own.items() if name != "owner"}
    return {}


def _text(file_name: str) -> str:
    return file_name.encode(errors="replace").decode()
