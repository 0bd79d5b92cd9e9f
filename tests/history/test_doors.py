"""What a door confirms, which doors count, and what a failing card may not undo."""

import dataclasses
import errno
import json
import shutil
from contextlib import contextmanager

import msgspec
import pytest

from edge_runtime.bundle.archive import open_bundle
from edge_runtime.errors import FacelatchError
from edge_runtime.outputs.topics import topic
from edge_runtime.updates import roster
from edge_runtime.updates.arrivals import Arrivals
from edge_runtime.updates.folder import members_of_file
from firmware_config.fleet.register import Register
from firmware_config.fleet.session import Session
from tests.brokers import wait_for
from tests.desktops import Desktop, Doors, face_of
from tests.sites import no_room, read_all, template
from training.people import erase
from training.roster.editing import set_person


def flash(desk, doors):
    return desk.do("flash", desk.bundle, doors.address)


def wait(desk, doors, *more, seconds=30):
    return desk.run("doors", doors.address, "--wait", "--timeout", seconds, *more)


def test_a_higher_serial_confirms_nothing(desk, other, doors, said):
    front = doors.switch_on("front")
    other.do("catch-up", desk.bundle, "--bundle", other.bundle).train().train()
    assert wait(flash(other, doors), doors) == 0
    desk.do("remove", "Bob")
    assert desk.run("flash", desk.bundle, doors.address) == 1
    assert wait(desk, doors) == wait(desk, doors, "--bundle", desk.bundle, seconds=0) == 1
    assert "has another bundle" in said()
    assert wait(flash(desk.do("catch-up", doors.address), doors), doors) == 0
    assert front.admitted == ["Ann"]


def test_no_flipped_bit_makes_a_door_confirm_or_admit_more(desk, doors):
    door = doors.boot("front")
    shutil.copy(desk.do("remove", "Bob").bundle, door.state / "inbox")
    door.store.poll()
    door.put(doors.first)
    held = desk.manifest.version
    for path in door.state.glob("roster.*"):
        whole = path.read_bytes()
        for place in range(0, len(whole.rstrip()), 23):
            path.write_bytes(whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :])
            door = doors.boot("front")
            assert (door.admitted, door.store.status.roster) == (["Ann"], held)


def test_an_offline_door_is_missed_however_the_broker_is_spelled(desk, doors, broker, said):
    device = doors.switch_on("back").store.status.device
    doors.switch_on("front")
    assert wait(flash(desk, doors), doors) == 0
    doors.switch_off("back")
    with Session(broker.settings) as session:
        session.retain(
            (topic("back", leaf), b"") for leaf in ("status", "bundle", f"bundle/{device}")
        )
    doors.address = doors.address.replace("127.0.0.1", "localhost")
    assert wait(flash(desk.do("remove", "Bob"), doors), doors, seconds=0) == 1
    assert "not confirmed by 'back'" in said()


def test_another_brokers_doors_count_only_once_it_proves_to_be_the_same(desk, doors, broker, said):
    Register(desk.key, broker.port + 1).add([("shed", "1234"), ("front", "5678")])
    device = doors.switch_on("back").store.status.device
    assert wait(flash(desk, doors), doors) == 0
    doors.switch_on("side")
    Register(desk.key, broker.port + 1).add([("back", device), ("side", "")])
    wait_for(lambda: wait(desk, doors, seconds=0) == 1 and "'front', 'shed'" in said())


def test_two_doors_of_one_name_must_both_confirm(desk, doors, said):
    device = doors.switch_on("front", place="east").store.status.device
    doors.switch_off("east")
    doors.switch_on("front", place="west")
    flash(desk.do("remove", "Bob"), doors)
    wait_for(lambda: doors.running["west"].store.holds(desk.manifest.version))
    assert wait(desk, doors, seconds=0.2) == 1
    assert "Several doors have had the name 'front'" in (text := said())
    assert f"'front #{device}'" in text.splitlines()[-1]
    assert desk.run("doors", doors.address, "--forget", "front") == 1
    desk.do("doors", doors.address, "--forget", f"front #{device}")
    assert wait(desk, doors) == 0


def test_unproven_words_and_another_sites_door_block_nothing(desk, doors, broker, tmp_path, said):
    theirs = Desktop(tmp_path / "theirs").hire("Zoe").train()
    with Doors(theirs.folder, broker, theirs, theirs.bundle) as their_doors:
        their_doors.switch_on("shed"), their_doors.switch_on("front")
        flash(desk.do("remove", "Bob"), doors)
        status = doors.switch_on("front").store.status
        assert wait(desk, doors) == 0
        lie = {"status": msgspec.to_builtins(status) | {"roster_serial": 10**14}, "proof": "é"}
        with Session(broker.settings) as session:
            session.retain(
                (topic(n, "bundle"), json.dumps(lie).encode()) for n in ("front", "ghost")
            )
        assert wait(flash(desk.train(), doors), doors) == 0
        assert "'ghost' is not counted" in said()
        assert wait(desk, doors, "--door", "ghost", seconds=0) == 1


def test_a_rule_for_a_door_that_is_not_known_is_reported(desk, doors, said):
    doors.switch_on("Front")
    for door, status in ("fronnt", 1), ("front", 0):
        (desk.people / "rules.toml").write_text(
            f'timezone="UTC"\n[[allow]]\ngroups="*"\ndoors="{door}"'
        )
        assert wait(flash(desk.train(), doors), doors, seconds=30 * (not status)) == status
        assert (
            said().count("'fronnt', and no door of that name is known. Did you mean") == 2 * status
        )


def test_a_removal_from_the_broker_holds_though_its_bundle_does_not_load(desk, doors, said):
    def admit(bundle):
        if bundle.manifest.history.removed:
            raise FacelatchError("its graph is invalid.")
        return read_all(bundle)

    door = doors.switch_on("front", admit=admit)
    (desk.people / "Ann").rename(desk.people / "Anne")
    flash(desk.do("remove", "Bob").train(), doors)
    wait_for(lambda: "refused" in door.outcomes)
    wait_for(lambda: wait(desk, doors, seconds=0) == 1 and "roster only" in said())
    assert door.admitted == doors.boot("front", admit=admit).admitted == ["Ann"]


def test_on_a_fallback_a_leaver_does_not_pass_for_who_has_their_name_now(desk, doors):
    door = doors.boot("front", admit=lambda b: 1 / (not b.manifest.history.removed) and read_all(b))
    shutil.rmtree(desk.do("remove", "Bob").people / "Bob")
    (desk.people / "removed.txt").unlink()
    (desk.people / "Ann").rename(desk.people / "Bob")
    door.put(desk.train().bundle).store.poll()
    assert (door.admits(face_of("Ann")), door.admits(face_of("Bob"))) == (True, False)


@contextmanager
def read_only_card(monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    with monkeypatch.context() as patch, no_room(0):
        patch.setattr(roster.os, "truncate", refuse)
        yield


@pytest.mark.parametrize(
    ("change", "admitted"), [("removal", ["Ann"]), ("expiry", ["Ann"]), ("rules", [])]
)
def test_on_a_full_card_a_restart_keeps_the_leaver_out(desk, doors, change, admitted):
    doors.boot("front")
    if change == "rules":
        (desk.people / "rules.toml").write_text(
            'timezone="UTC"\n[[allow]]\ngroups="*"\ndoors="front"'
        )
    set_person(desk.people, "Bob", valid_until="2020-01-31" * (change == "expiry"))
    flash(desk.do("remove", "Bob") if change == "removal" else desk.train(), doors)
    with no_room(600):
        door = doors.switch_on("front")
        wait_for(lambda: "unsaved" in door.outcomes)
        doors.switch_off("front")
        assert doors.boot("front", by_broker=True).admitted == admitted
    assert wait(desk, doors, seconds=0) == 1
    assert doors.boot("front", by_broker=True).admitted == admitted
    doors.switch_on("front")
    assert wait(desk, doors) == 0


def test_on_a_full_card_a_restart_keeps_a_lockdown(desk, doors):
    doors.boot("front")
    flash(desk.do("lockdown"), doors)
    with no_room(600):
        door = doors.switch_on("front")
        wait_for(lambda: "unsaved" in door.outcomes)
        doors.switch_off("front")
    assert doors.boot("front", by_broker=True).store.active.roster.lockdown


def test_on_a_full_card_a_restart_keeps_out_more_leavers_than_a_note_has_room_for(desk, doors):
    leavers = [f"Temp {number}" for number in range(150)]
    doors.boot("front").put(desk.hire(*leavers, takes="a").train().bundle).store.poll()
    (desk.people / "removed.txt").write_text("\n".join(leavers))
    flash(desk.train(), doors)
    with no_room(600):
        door = doors.switch_on("front")
        wait_for(lambda: "unsaved" in door.outcomes)
        doors.switch_off("front")
    assert doors.boot("front", by_broker=True).admitted == []
    assert len((door.state / "roster.note").read_bytes()) == 512


def test_a_damaged_note_is_not_mended_by_a_file_that_lay_there(desk, doors):
    door = doors.boot("front").put(desk.train().bundle)
    (door.state / "roster.note").write_bytes(b"")
    for _ in "at the first start", "and at the next":
        assert doors.boot("front", by_broker=True).admitted == []


def test_on_a_fallback_a_newcomer_does_not_lend_their_rights_to_a_leavers_name(desk, doors):
    door = doors.boot("front", admit=lambda b: 1 / (not b.manifest.history.removed) and read_all(b))
    shutil.rmtree(desk.do("remove", "Bob").people / "Bob")
    (desk.people / "removed.txt").unlink()
    desk.hire("Cy").train()
    (desk.people / "Cy").rename(desk.people / "Bob")
    door.put(desk.train().bundle).store.poll()
    assert (door.admits(face_of("Ann")), door.admits(face_of("Bob"))) == (True, False)


@pytest.mark.parametrize("card", ["takes no byte", "is read-only"])
def test_a_door_that_stores_nothing_waits_for_the_broker(desk, doors, monkeypatch, card):
    doors.boot("front")
    flash(desk.do("remove", "Bob"), doors)
    with read_only_card(monkeypatch) if card == "is read-only" else no_room(0):
        for _ in "before", "after a restart":
            unconnected = doors.boot("front", by_broker=True)
            assert unconnected.admitted == []
            assert "may have missed" in unconnected.store.active.roster.doubt
            door = doors.switch_on("front")
            wait_for(lambda door=door: "unsaved" in door.outcomes)
            assert door.admitted == ["Ann"]
            doors.switch_off("front")
    assert wait(desk, doors, seconds=0) == 1
    for _ in range(2 * (card == "takes no byte")):
        assert doors.boot("front", by_broker=True).admitted == []


def test_a_file_that_lay_there_at_the_start_ends_no_doubt(desk, doors):
    doors.boot("front").put(desk.train().bundle)
    with no_room(0):
        assert doors.boot("front", by_broker=True).admitted == []


def test_a_door_ahead_of_the_broker_ends_its_doubt_too(desk, doors):
    door = doors.boot("front")
    door.put(flash(desk, doors).do("remove", "Bob").bundle).store.poll()
    (door.state / "roster.note").write_bytes(b"")
    door = doors.switch_on("front")
    wait_for(lambda: door.admitted == ["Ann"])


def test_an_erasure_leaves_no_template_on_the_door_not_even_in_its_first_file(desk, doors):
    door = doors.switch_on("front")
    erase("Bob", desk.key)
    assert wait(flash(desk, doors), doors) == 0
    disk = b"".join(path.read_bytes() for path in door.file.parent.rglob("*") if path.is_file())
    assert template(face_of("Ann")).tobytes() in disk
    assert template(face_of("Bob")).tobytes() not in disk
    assert b'"Bob"' not in disk
    assert open_bundle(door.file).manifest == desk.manifest


def test_an_update_is_no_fallback_until_it_has_failed(desk, doors):
    seen = []

    def admit(bundle):
        if bundle.manifest.serial > 1:
            seen.append(door.store.active.updating)
            raise RuntimeError

    door = doors.boot("front", admit=admit)
    door.put(desk.do("remove", "Bob").bundle).store.poll()
    assert (seen, door.store.active.updating, door.admitted) == ([True], False, ["Ann"])


@pytest.mark.parametrize("worn", [False, True])
def test_the_first_file_is_renewed_piece_by_piece_and_only_with_sound_members(desk, doors, worn):
    door = doors.boot("front")
    newest = open_bundle(desk.do("remove", "Bob").bundle)
    folder, member = door.store.folder, newest.members["gallery.npz"]
    folder.stock(newest.manifest, members_of_file(desk.bundle))
    if worn:
        (folder.folder / member.sha256).write_bytes(bytes(member.size))
    Arrivals(door.state, door.file, folder).renew_file(dataclasses.replace(newest, read=None))
    assert door.file.read_bytes() == (doors.first if worn else desk.bundle).read_bytes()
