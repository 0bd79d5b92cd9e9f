"""A site that version 0.1.0 made, with made-up templates. Its files are never written again.

It enrolled Ann, Bob, Cy and Dan, and then removed Bob. Its door has both bundles, and still has
the first as its file. Another desktop went on to remove Dan.
"""

import hashlib
import json
import shutil
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from edge_runtime.bundle.archive import open_bundle
from firmware_config.fleet.session import Session
from tests.desktops import Desktop, face_of
from tests.sites import Door, template
from training.people import list_people

RELEASED = Path(__file__).with_name("site-0.1")


@pytest.fixture
def site(tmp_path, made_up_faces):
    folder = shutil.copytree(RELEASED, tmp_path / "site")
    key = Ed25519PrivateKey.from_private_bytes(hashlib.sha256(b"a test site").digest())
    pem = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    (folder / "key").write_bytes(key.private_bytes(*pem, serialization.NoEncryption()))
    site = Desktop(folder).hire("Ann", "Bob", "Cy", "Dan")
    (folder / "key.trainings").write_text(json.dumps({str(site.bundle): str(site.people)}))
    site.boot = lambda: Door(folder / "door", site.public_key).start()
    return site


def flashed(site, bundle=None):
    door = site.boot()
    door.put(bundle or site.bundle).store.poll()
    return door.admitted


def test_its_door_starts_as_it_was(site):
    door = site.boot()
    assert (door.admitted, door.reports) == (["Ann", "Cy", "Dan"], [])
    assert door.store.status.confirms(site.manifest.version)


def test_it_trains_on_and_its_leaver_stays_out(site, said):
    old, serial = shutil.copy(site.bundle, site.folder / "old"), site.manifest.serial
    assert flashed(site.hire("Eve").train()) == ["Ann", "Cy", "Dan", "Eve"]
    assert "\nAdded: 'Eve'.\n" in said()
    assert site.manifest.serial == serial + 1
    (site.people / "removed.txt").unlink()
    (site.people / "Bob").rename(site.people / "Robert")
    (site.people / "Robert" / ".facelatch-id").unlink(missing_ok=True)
    assert flashed(site.train()) == flashed(site, Path(old)) == ["Ann", "Cy", "Dan", "Eve"]


@pytest.mark.parametrize("lost", ["nothing", "key.*"])
def test_it_removes_without_training(site, lost):
    for path in site.folder.glob(lost):
        path.unlink()
    site.do("remove", "Cy", "--bundle", site.bundle, "--people", site.people)
    door = site.boot()
    shutil.copy(site.bundle, door.state / "inbox")
    door.store.poll()
    assert door.admitted == ["Ann", "Dan"]
    assert template(face_of("Bob")).tobytes() not in door.file.read_bytes()
    assert site.train().enrolled == ["Ann", "Dan"]


@pytest.mark.parametrize("typed", ["Cy", "Cyril"])
def test_a_folder_renamed_before_the_upgrade_goes_under_both_names(site, typed):
    (site.people / "Cy").rename(site.people / "Cyril")
    assert site.do("remove", typed).enrolled == site.train().enrolled == ["Ann", "Dan"]


def test_a_removal_that_missed_a_renamed_folder_can_be_repeated(site):
    (site.people / "Cy").rename(site.people / "Cyril")
    (site.people / "removed.txt").write_text("Bob\nCyril\n")
    assert site.do("remove", "Cyril").enrolled == ["Ann", "Dan"]


def test_removing_again_without_the_folder_takes_nobody_else(site):
    shutil.rmtree(site.people / "Bob")
    site.do("remove", "Cy").people.rename(site.folder / "moved")
    assert site.do("remove", "Bob").enrolled == ["Ann", "Dan"]


def test_a_folder_deleted_before_the_upgrade_is_a_removal(site):
    shutil.rmtree(site.people / "Cy")
    assert site.train().hire("Cy").train().enrolled == ["Ann", "Dan"]


def test_a_leaver_who_is_still_enrolled_under_a_second_name_is_found(site, said):
    shutil.copytree(site.people / "Bob", site.people / "Dan", dirs_exist_ok=True)
    assert site.try_training() == 1
    assert "'Bob' has left, and could still enter as 'Dan'" in said()
    assert site.do("remove", "Bob", "--keep", "Dan").train().enrolled == ["Ann", "Cy", "Dan"]


def test_a_removal_by_a_desktop_that_was_not_upgraded_is_kept(site):
    theirs = site.folder / "from-another-desktop.bundle"
    assert flashed(site, theirs) == flashed(site.train()) == ["Ann", "Cy"]
    assert flashed(site.do("catch-up", theirs).hire("Eve").train()) == ["Ann", "Cy", "Eve"]


def test_a_bundle_of_format_1_never_follows_one_of_format_2(site):
    theirs = site.folder / "from-another-desktop.bundle"
    assert open_bundle(theirs).manifest.serial > site.do("remove", "Cy").manifest.serial
    assert flashed(site) == flashed(site, theirs) == ["Ann", "Dan"]


def test_its_unsigned_roster_can_only_take_away(site):
    path = site.folder / "door/state/roster.json"
    roster = json.loads(path.read_text())
    roster |= {"serial": roster["serial"] ^ 1 << 42, "people": [{"name": "Ann"}, {"name": "Bob"}]}
    path.write_text(json.dumps(roster))
    door = site.boot()
    assert (door.admitted, door.store.status.roster_serial) == (["Ann"], 0)
    assert flashed(site.do("remove", "Cy")) == ["Ann", "Dan"]
    assert not path.exists()


@pytest.mark.parametrize("which", ["is no newer", "is another key's"])
def test_an_unsigned_roster_shuts_nobody_out_if_it(site, which):
    path = site.folder / "door/state/roster.json"
    roster = json.loads(path.read_text()) | {"people": []}
    if which == "is another key's":
        roster |= {"serial": roster["serial"] + 1, "signer": "0" * 64}
    path.write_text(json.dumps(roster))
    assert site.boot().admitted == ["Ann", "Cy", "Dan"]


def test_its_list_of_doors_holds_and_a_door_that_is_not_upgraded_is_heard(site, broker, said):
    address = f"mqtt://127.0.0.1:{broker.port}"
    wait = "doors", address, "--wait", "--timeout", 0
    doors = site.folder / "key.doors"
    doors.write_text(doors.read_text().replace("1883", str(broker.port)))
    site.do("flash", site.bundle, address)
    assert site.run(*wait) == 1
    assert "not confirmed by 'front', 'theirs'" in said()
    confirmation = (site.folder / "confirmation.json").read_bytes()
    foreign = confirmation.replace(site.manifest.signer.encode(), b"0" * 64)
    with Session(broker.settings) as session:
        session.retain(
            [("facelatch/front/bundle", confirmation), ("facelatch/theirs/bundle", foreign)]
        )
    site.do(*wait)


def test_its_leaver_is_listed_as_removed_before_any_training(site):
    assert {one.name: one.state for one in list_people(site.key, site.people)}["Bob"] == "removed"
