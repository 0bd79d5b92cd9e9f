"""Several desktops with one key, lost files and wrong clocks."""

import shutil
import time

import pytest

from edge_runtime.bundle.archive import open_bundle
from export.history import site_history
from export.history.store import Ledger
from tests.desktops import Desktop
from tests.sites import Door
from training.roster.editing import set_person


def flash(door, desktop):
    door.put(desktop.bundle).store.poll()
    return door.admitted


@pytest.fixture
def door(tmp_path, desk):
    return Door(tmp_path / "door", desk.public_key).put(desk.bundle).start()


def test_a_second_desktop_is_told_what_it_lacks_and_catches_up(desk, other, doors, said):
    front = doors.switch_on("front")
    desk.hire("Cy").train().do("remove", "Bob").do("flash", desk.bundle, doors.address)
    assert "Added: 'Ann', 'Cy'.\nRemoved: 'Bob'.\nPublished" in said()
    for _ in range(4):
        other.train()
    assert other.run("flash", other.bundle, doors.address) == 1
    assert "It lacks this: Added: 'Cy'. Removed: 'Bob'. Run 'facelatch catch-up'" in said()
    assert other.do("catch-up", doors.address).enrolled == ["Ann", "Cy"]
    assert other.try_training() == 1
    assert "lacks 'Cy', whom another desktop has added" in said()
    other.hire("Cy", "Dan").train().do("flash", other.bundle, doors.address)
    assert "\nAdded: 'Dan'.\nPublished" in said()
    desk.do("doors", doors.address, "--wait")
    assert front.admitted == ["Ann", "Cy", "Dan"]


@pytest.mark.parametrize("ahead", [0, 3])
def test_a_door_refuses_a_fork_and_takes_the_merge(desk, other, door, ahead):
    other.do("catch-up", desk.bundle, "--bundle", other.bundle).train()
    assert flash(door, desk.hire("Cy").train().train()) == ["Ann", "Bob", "Cy"]
    other.do("remove", "Bob")
    for _ in range(ahead):
        other.train()
    assert flash(door, other.hire("Dan").train()) == ["Ann", "Cy"]
    assert "catch-up" in door.reports[-1][1]
    assert flash(door, other.do("catch-up", desk.bundle)) == ["Ann", "Cy"]
    assert door.outcomes[-1] == "taken"


@pytest.mark.parametrize("merged", [False, True])
def test_a_forks_removal_holds_until_it_is_restored_and_cannot_be_replayed(
    desk, other, door, merged
):
    other.do("catch-up", desk.bundle, "--bundle", other.bundle).train().do("remove", "Bob")
    flash(door, desk.train())
    assert flash(door, other) == flash(door, desk.hire("Cy").train())[:-1] == ["Ann"]
    door = Door(door.file.parent, desk.public_key).start()
    assert door.admitted == ["Ann", "Cy"]
    if merged:
        desk.do("catch-up", other.bundle)
    else:
        desk.do("remove", "Bob")
    assert flash(door, desk.do("restore", "Bob").train()) == ["Ann", "Bob", "Cy"]
    assert flash(door, other) == ["Ann", "Bob", "Cy"]


def test_a_removal_outweighs_a_restoration_that_knew_nothing_of_it(desk, other):
    other.do("catch-up", desk.bundle, "--bundle", other.bundle).train().do("remove", "Bob")
    desk.do("remove", "Bob").do("restore", "Bob").train().train()
    assert desk.do("catch-up", other.bundle).enrolled == desk.train().enrolled == ["Ann"]


def test_so_does_removing_again(desk, other):
    other.do("catch-up", desk.do("remove", "Bob").bundle, "--bundle", other.bundle)
    desk.do("restore", "Bob").train()
    assert other.do("remove", "Bob").do("catch-up", desk.bundle).enrolled == ["Ann"]


def test_a_leaver_whom_another_desktop_enrolled_under_a_new_name_goes_too(desk, other):
    (other.people / "Bob").rename(other.people / "Robert")
    desk.do("remove", "Bob")
    assert desk.do("catch-up", other.train().bundle).enrolled == ["Ann"]


def test_a_door_long_off_still_checks_the_removals(desk, other, door, monkeypatch):
    monkeypatch.setattr(site_history, "_FOLLOWED", 2)
    flash(door, desk.do("remove", "Bob"))
    for _ in range(5):
        other.train(), desk.train()
    assert len(desk.manifest.history.follows.split()) == 2
    assert flash(door, other) == ["Ann"]
    assert "removed and not restored" in door.reports[-1][1]
    assert flash(door, desk.do("restore", "Bob").train()) == ["Ann", "Bob"]


@pytest.mark.parametrize("changed", ["people.csv", "rules.toml"])
def test_an_outdated_roster_does_not_undo_another_desktops_limit(desk, other, changed, said):
    other.do("catch-up", desk.bundle, "--bundle", other.bundle).train()
    if changed == "people.csv":
        set_person(desk.people, "Bob", valid_until="2040-01-31")
    else:
        (desk.people / changed).write_text('timezone="UTC"\n[[allow]]\ngroups="*"\ndoors="back"')
    assert other.do("catch-up", desk.train().bundle).try_training() == 1
    assert "another desktop has changed" in said()
    shutil.copy(desk.people / changed, other.people)
    assert other.train().manifest.recipe == desk.manifest.recipe


def test_a_shared_folder_carries_the_history_and_an_outdated_bundle_is_not_signed(
    desk, other, said
):
    other.restore_from(desk.people).train()
    desk.hire("Cy").train().do("remove", "Bob")
    assert other.restore_from(desk.people).run("remove", "Ann") == 1
    assert "Added: 'Cy'. Run 'facelatch catch-up'" in said()
    assert other.train().manifest.includes(desk.manifest.version)


@pytest.mark.parametrize("kept", ["the bundle", "the people's folder", "the broker"])
def test_a_key_restored_alone_flashes_a_removal_after_a_clock_years_ahead(
    desk, doors, tmp_path, monkeypatch, kept
):
    front, now = doors.switch_on("front"), time.time
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: now() + 3e8)
        desk.train().do("flash", desk.bundle, doors.address)
    new = Desktop(tmp_path / "new", desk.key)
    if kept == "the bundle":
        shutil.copy(desk.bundle, new.bundle)
    elif kept == "the broker":
        new.do("catch-up", doors.address, "--bundle", new.bundle)
    else:
        new.restore_from(desk.people).train()
    new.do("remove", "Bob", "--bundle", new.bundle).do("flash", new.bundle, doors.address)
    new.do("doors", doors.address, "--wait")
    assert front.admitted == ["Ann"]
    assert front.store.active.roster.signed_at == pytest.approx(now(), abs=600)


@pytest.mark.parametrize("change", [("remove", "Bob"), ("lockdown",)])
def test_an_old_bundle_is_not_given_to_a_new_door(desk, tmp_path, change, said):
    old = shutil.copy(desk.bundle, tmp_path / "old.bundle")
    card = "provision", tmp_path / "card", "--board", "pi4", "--name", "front"
    desk.do(*change).do(*card)
    assert desk.run("flash", old, tmp_path / "card") == desk.run(*card, "--bundle", old) == 1
    assert said().count("is older than the site's history") == 2
    desk.do("flash", desk.bundle, tmp_path / "card")
    assert "Added: 'Ann'" in said()


def test_a_lockdown_reaches_a_door_that_was_off_and_outlasts_all_but_its_lifting(
    desk, other, doors, said
):
    doors.switch_on("front"), doors.switch_on("back"), doors.switch_off("back")
    other.do("catch-up", desk.bundle, "--bundle", other.bundle)
    desk.do("remove", "Bob").do("flash", desk.bundle, doors.address)
    assert other.run("lockdown", doors.address, "--timeout", 0) == 1
    assert "Locked the site down." in said()
    doors.switch_on("back")
    desk.train().do("catch-up", doors.address).hire("Cy").train().do("remove", "Cy")
    assert "still locked down" in said()
    desk.do("flash", desk.bundle, doors.address).do("doors", doors.address, "--wait")
    doors.switch_off("back")
    assert doors.switch_on("back").store.active.roster.lockdown
    desk.do("lockdown", "--lift", doors.address)
    assert not any(door.store.active.roster.lockdown for door in doors.running.values())
    assert doors.running["back"].admitted == ["Ann"]


def test_a_lockdown_finds_the_doors_bundle_among_trial_ones(desk, doors, tmp_path):
    front = doors.switch_on("front")
    desk.do("flash", desk.bundle, doors.address)
    desk.do("train", Desktop(tmp_path / "lab").hire("Zoe").people, "-o", tmp_path / "lab.bundle")
    assert desk.do("lockdown", doors.address).manifest.history.lockdown
    assert desk.do("lockdown", doors.address, "--lift").enrolled == front.admitted == ["Ann", "Bob"]


def test_a_lifting_ends_only_the_lockdowns_that_it_knows(desk, other):
    other.do("catch-up", desk.do("lockdown").bundle, "--bundle", other.bundle).do("lockdown")
    desk.do("lockdown", "--lift").train().do("catch-up", other.bundle)
    assert desk.manifest.history.lockdown


def test_catching_up_spoils_no_other_file_and_repeats_harmlessly(desk, other, said):
    assert other.run("catch-up", desk.bundle, "--bundle", other.key) == 1
    assert "is not a bundle of this key" in said()
    other.do("catch-up", desk.bundle, "--bundle", other.bundle).do("catch-up", desk.bundle)
    assert "nothing that this desktop lacks" in said()
    assert Ledger(other.key).history.newest == open_bundle(other.bundle).manifest.version
