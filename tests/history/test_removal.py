"""Removing, restoring and erasing on one desktop."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import zipfile

import msgspec
import numpy as np
import pytest

from edge_runtime.bundle.archive import open_bundle
from edge_runtime.bundle.contents import Contents, pack_arrays
from edge_runtime.bundle.manifest import GALLERY, PAIRS, PEOPLE, TABLES, Calibration, Recipe
from edge_runtime.bundle.roster import Person
from edge_runtime.command_line import dispatch
from edge_runtime.errors import FacelatchError
from export.history.amending import without
from export.history.store import Ledger
from export.signing import write_bundle
from facelatch.cli import COMMANDS
from tests.desktops import Desktop, face_of, fit_made_up_faces
from tests.sites import Site, template
from training.people import erase, list_changes, list_people, remove
from training.roster.editing import set_person
from training.train import retrain


def test_every_archive_loses_the_person_and_keeps_the_rest():
    owner = np.array([0, 0, 1, 2, 2], np.int32)
    archives = {
        GALLERY: {"owner": owner, "rows": np.arange(5)},
        PEOPLE: {"threshold": np.array([10, 11, 12])},
        PAIRS: {"margin": np.arange(9).reshape(3, 3)},
        TABLES: {"mean": np.arange(3)},
    }
    recipe = Recipe(
        "pca", "haar", tuple(Person(n, id=n) for n in "abc"), Calibration(0.1, 0.1, 0.1, "")
    )
    whole = Contents.in_memory(recipe, {name: pack_arrays(a) for name, a in archives.items()})
    cut = without(whole, {"b"})
    assert {k: v.tolist() for name in archives for k, v in cut.arrays(name).items()} == {
        "owner": [0, 0, 1, 1],
        "rows": [0, 1, 3, 4],
        "threshold": [10, 12],
        "margin": [[0, 2], [6, 8]],
        "mean": [0, 1, 2],
    }
    assert cut.arrays(GALLERY)["owner"].dtype == np.int32


def test_removes_down_to_nobody_while_the_roster_is_broken_and_for_good(desk):
    names = ["Ann", "Bob", "José", "two\nlines"]
    desk.hire(*names).train()
    (desk.people / "people.csv").write_text('name,valid_until\n"Nobody,01/02/2027\n')
    for count, typed in enumerate(["ann/", "Bob", "JOSE\u0301", "two\nlines"], 1):
        assert desk.do("remove", typed).enrolled == names[count:]
        assert template(face_of(names[count - 1])).tobytes() not in desk.bundle.read_bytes()
    (desk.people / "people.csv").unlink()
    assert desk.hire("Cy").train().enrolled == ["Cy"]


@pytest.mark.parametrize("known_by", ["its ID", "its photos"])
@pytest.mark.parametrize("typed", ["Robert", "Bob"])
def test_a_renamed_folder_is_the_same_person(desk, known_by, typed):
    folder = (desk.people / "Bob").rename(desk.people / "Robert")
    if known_by == "its ID":
        desk.hire("Robert", face=face_of("Bob"), takes="cd")
    for file in folder.glob("[ab].jpg" if known_by == "its ID" else ".*"):
        file.unlink()
    assert desk.do("remove", typed).enrolled == ["Ann"]
    assert desk.train().enrolled == ["Ann"]


def test_training_lists_each_change_and_a_rename_keeps_the_id(desk, said):
    ids = {person.name: person.id for person in desk.hire("Dan").train().manifest.recipe.people}
    ((desk.people / "Bob").rename(desk.people / "Robert") / ".facelatch-id").unlink()
    shutil.rmtree(desk.people / "Dan")
    desk.hire("Cy").hire("Ann", takes="c")
    set_person(desk.people, "Cy", valid_until="2040-01-31")
    said()
    people = desk.train().manifest.recipe.people
    assert {person.name: person.id for person in people}["Robert"] == ids["Bob"]
    assert (
        "Added: 'Cy'.\nChanged: 'Ann' (photos), 'Robert' (name, once 'Bob').\nRemoved: 'Dan'.\n"
    ) in said()
    remove("Cy", desk.key, by="reception")
    last = list_changes(desk.key)[-1]
    assert (last.by, last.text, last.serial) == ("reception", "Removed 'Cy'", 4)
    states = {one.name: one.state for one in list_people(desk.key, desk.hire("Eve").people)}
    assert states == {
        "Ann": "enrolled",
        "Cy": "removed",
        "Dan": "removed",
        "Eve": "new",
        "Robert": "enrolled",
    }


@pytest.mark.parametrize("hidden", [True, False])
@pytest.mark.parametrize("place", ["Bob", "Bob (left)", "_old/Bob", "Robert", "Ann/more"])
def test_a_leavers_folder_from_a_backup_stays_out(desk, tmp_path, place, hidden):
    desk.hire("Bob", takes="cde").train()
    backup = desk.back_up(tmp_path / "backup", hidden)
    desk.do("remove", "Bob").restore_from(backup)
    (desk.people / place).parent.mkdir(exist_ok=True)
    (desk.people / "Bob").rename(desk.people / place)
    assert desk.train().enrolled == ["Ann"]
    assert template(face_of("Bob")).tobytes() not in desk.bundle.read_bytes()


@pytest.mark.parametrize("place", ["bob", "Bob (left)", "_old/Bob", "Copy of Bob", "zz_Bob-old"])
def test_so_do_other_photos_under_their_name(desk, place, said):
    desk.do("remove", "Bob").hire(place, face=face_of("Bob"), takes="xy")
    assert desk.hire("Bob Lee", "Bob 2").train().enrolled == ["Ann", "Bob 2", "Bob Lee"]
    assert f"{desk.people / place.split('/')[0]} is taken for 'Bob'" in said()


def test_so_do_other_photos_in_their_renamed_folder(desk):
    desk.do("remove", "Bob")
    for photo in (desk.people / "Bob").rename(desk.people / "Robert").glob("*.jpg"):
        photo.write_text(f"{face_of('Bob')} saved anew {photo.name}")
    assert desk.train().enrolled == ["Ann"]


def test_a_folder_put_away_inside_another_is_no_rename(desk, said):
    (desk.people / "_old").mkdir()
    (desk.people / "Bob").rename(desk.people / "_old" / "Bob")
    assert desk.try_training() == 1
    assert "would be enrolled as '_old'" in said()
    assert desk.do("remove", "Bob").train().enrolled == ["Ann"]


def test_only_restore_brings_a_person_back(desk, said):
    before = desk.manifest.recipe.people
    desk.do("remove", "Bob")
    (desk.people / "removed.txt").unlink()
    assert desk.train().enrolled == ["Ann"]
    assert desk.run("restore", "Ann") == desk.run("restore", "Bop") == 1
    assert "Did you mean 'Bob'?" in said()
    with pytest.raises(FacelatchError, match="would let in 'Bob'"):
        recipe = msgspec.structs.replace(desk.manifest.recipe, people=(Person("Bob"),))
        write_bundle(desk.bundle, Contents.in_memory(recipe, {}), desk.key)
    assert desk.do("restore", "bob").train().manifest.recipe.people == before
    assert desk.do("remove", "Bob").do("restore", "Bob").train().enrolled == ["Ann", "Bob"]


def test_a_namesake_is_enrolled_without_the_leaver(desk, said):
    desk.do("remove", "Bob").hire("Bob (sales)").do("restore", "Bob (sales)")
    assert desk.train().enrolled == ["Ann", "Bob (sales)"]
    shutil.copytree(desk.people / "Bob", desk.people / "Cy")
    assert desk.run("restore", "Cy") == 1
    assert "Restore that person by name" in said()


def test_deleting_a_folder_is_a_removal_and_training_another_is_not(desk, tmp_path):
    backup = desk.back_up(tmp_path / "backup")
    lab = Desktop(tmp_path / "lab").hire("Zoe")
    assert desk.do("train", lab.people, "-o", desk.bundle).enrolled == ["Zoe"]
    assert desk.train().enrolled == ["Ann", "Bob"]
    shutil.rmtree(desk.people / "Bob")
    assert desk.train().restore_from(backup).train().enrolled == ["Ann"]


def test_a_folder_that_was_missing_by_a_slip_is_told_how_to_return(desk, tmp_path, said):
    (desk.people / "Bob").rename(tmp_path / "Bob")
    desk.train()
    assert "no longer holds 'Bob'. If that is a slip" in said()
    (tmp_path / "Bob").rename(desk.people / "Bob")
    assert desk.train().enrolled == ["Ann"]
    assert "'Bob'. Only 'facelatch restore' brings" in said()


def test_deleting_from_a_folder_that_takes_no_record_is_a_removal_too(tmp_path, made_up_faces):
    desk = Desktop(tmp_path).hire("Ann", "Bob")
    (desk.people / ".facelatch").touch()
    shutil.rmtree(desk.train().people / "Bob")
    assert desk.train().hire("Bob").train().enrolled == ["Ann"]


@pytest.mark.parametrize("output", ["site.bundle", "trial.bundle"])
def test_a_trial_set_removes_nobody_from_the_site(desk, tmp_path, output, said):
    trial = desk.hire("Cy").train().back_up(tmp_path / "trial")
    for name in "Bob", "Cy":
        shutil.rmtree(trial / name)
        desk.do("train", trial, "-o", desk.folder / output)
        assert f"still holds {name!r}" in said()
    assert desk.train().enrolled == ["Ann", "Bob", "Cy"]
    backup = desk.back_up(tmp_path / "backup")
    shutil.rmtree(desk.people / "Bob")
    assert desk.train().restore_from(backup).train().enrolled == ["Ann", "Cy"]


def test_a_folder_copied_for_a_newcomer_does_not_take_the_id_of_its_renamed_original(desk):
    shutil.copytree(desk.people / "Bob", desk.people / "Cy")
    (desk.people / "Bob").rename(desk.people / "Robert")
    assert desk.hire("Cy").train().do("remove", "Robert").enrolled == ["Ann", "Cy"]


def test_removing_a_copy_that_was_never_trained_removes_the_person(desk):
    shutil.copytree(desk.people / "Bob", desk.people / "Rob")
    assert desk.do("remove", "Rob").enrolled == ["Ann"]


def test_a_second_name_or_a_twin_goes_too_until_someone_decides(desk, said):
    desk.hire("Rob", face=face_of("Bob"), takes="xy").train()
    assert list_people(desk.key)[1].look_alikes == ("Rob",)
    assert desk.do("remove", "Bob").enrolled == ["Ann"]
    assert "'Rob' is removed too, since 'Bob' could enter as them" in said()
    assert desk.train().enrolled == ["Ann"]
    assert desk.do("restore", "Rob").train().enrolled == ["Ann", "Rob"]
    assert "'Bob', who was removed, may enter as 'Rob'" in said()


def test_deleting_one_of_two_names_asks_for_the_decision(desk, said):
    shutil.copytree(desk.people / "Bob", desk.people / "Rob")
    shutil.rmtree(desk.train().people / "Bob")
    assert desk.try_training() == 1
    assert "with --keep 'Rob'" in said()
    assert desk.do("remove", "Bob", "--keep", "Rob").enrolled == ["Ann", "Rob"]
    assert desk.train().enrolled == ["Ann", "Rob"]


def test_a_misfiled_photo_does_not_take_its_owner_along(desk):
    shutil.copy(desk.people / "Ann" / "a.jpg", desk.people / "Bob" / "ann.jpg")
    assert desk.train().do("remove", "Bob").train().enrolled == ["Ann"]


def test_a_removal_during_a_training_is_not_lost(desk, monkeypatch):
    waiting = threading.Event()
    commands = [["remove", name, "--key", str(desk.key)] for name in ("Bob", "Cy")]
    removals = [threading.Thread(target=dispatch, args=("", COMMANDS, one)) for one in commands]
    monkeypatch.setattr("training.commands.remove.say", lambda _: waiting.set())

    def fit_slowly(*arguments):
        for removal in removals:
            removal.start()
        assert waiting.wait(30)
        return fit_made_up_faces(*arguments)

    desk.hire("Cy").train()
    monkeypatch.setattr("training.train.fit_faces", fit_slowly)
    desk.hire("Dan").train()
    for removal in removals:
        removal.join()
    assert desk.enrolled == ["Ann", "Dan"]


def test_removals_by_several_processes_at_once_all_hold(desk):
    desk.hire("Cy", "Dan").train()
    start = [sys.executable, "-m", "facelatch", "remove", "--key", desk.key]
    running = [subprocess.Popen([*start, name]) for name in ("Bob", "Cy", "Dan")]
    assert [process.wait() for process in running] == [0, 0, 0]
    assert desk.enrolled == ["Ann"]


@pytest.mark.parametrize(
    "text",
    [
        "Bob # left in May", '"Bob"', "'Bob' // gone", "“bob”,2027-01-02", "Bob\t2.1.27", "- Bob/",
        "# leavers\r\n\r\nBob (contractor)\r\n", "Bob - moved away", "Bob;x",
    ],
)  # fmt: skip
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_removed_txt_is_obeyed_as_people_write_it(desk, text, encoding):
    desk.hire("Bob, Jr", "#1")
    (desk.people / "Removed.txt").write_text(f"{text}\n#1\n", encoding)
    assert desk.train().enrolled == ["Ann", "Bob, Jr"]
    assert desk.do("restore", "Bob").train().enrolled == ["Ann", "Bob", "Bob, Jr"]


@pytest.mark.parametrize("line", ["Bob left in May", "Ann, Bob", "Stone Cy", "Cy Stonne", "Cy"])
def test_a_line_of_removed_txt_that_may_mean_somebody_stops_training(desk, line, said):
    (desk.hire("Cy Stone").people / "removed.txt").write_text(f"Zoe Long\n{line}\n")
    assert desk.try_training() == 1
    assert f"the line {line!r} is not clear" in said()
    (desk.people / "removed.txt").write_text("Zoe Long\n")
    assert desk.hire("Zoe Long (old)").do("remove", "Bob").train().enrolled == ["Ann", "Cy Stone"]


def test_a_removed_txt_that_cannot_be_read_stops_training_and_no_removal(desk, said):
    (desk.people / "removed.txt").write_text("Ann\n", "utf-16-le")
    assert desk.try_training() == 1
    assert "removed.txt: not UTF-8" in said()
    assert desk.do("remove", "Bob").enrolled == ["Ann"]


def test_a_removal_takes_card_and_pin_and_the_history_keeps_neither(desk):
    set_person(desk.people, "Bob", card="12:345", pin="48151623")
    with (desk.people / "people.csv").open("a") as roster:
        columns = (desk.people / "people.csv").read_text("utf-8-sig").splitlines()[0].split(",")
        roster.write(",".join({"name": "Cy", "card": "12:777"}.get(c, "") for c in columns) + "\n")
    bob = desk.train().manifest.recipe.people[1]
    assert bob.pin_hash and desk.enrolled == ["Ann", "Bob", "Cy"]
    kept = msgspec.msgpack.encode(Ledger(desk.key).history.copy())
    assert bob.pin_hash.encode() not in kept and bob.card.encode() not in kept
    roster = desk.people / "people.csv"
    roster.write_bytes(roster.read_bytes().replace(b"Cy", b"Cyril"))
    assert desk.do("remove", "Bob").do("remove", "Cyril").enrolled == ["Ann"]
    assert bob.pin_hash.encode() not in desk.bundle.read_bytes()
    assert desk.train().enrolled == ["Ann"]


def test_an_old_copy_does_not_bring_anyone_back(desk, tmp_path, said):
    old = shutil.copy(desk.hire("Cy").train().bundle, tmp_path / "old.bundle")
    desk.do("remove", "Ann").do("remove", "Cy", "--bundle", old)
    assert [person.name for person in open_bundle(old).recipe.people] == ["Bob"]
    assert desk.run("remove", "Bob") == 1
    assert "Name the doors' one with --bundle" in said()


def test_a_wrong_name_or_a_foreign_bundle_changes_nothing(desk, tmp_path, said):
    before = desk.bundle.read_bytes()
    assert desk.run("remove", "Anne") == 1
    assert "Did you mean 'Ann'?" in said()
    assert desk.run("remove", "Ann", "--bundle", Site(tmp_path / "other").sign("Ann")) == 1
    assert "not the trusted one" in said()
    assert desk.bundle.read_bytes() == before
    assert not (desk.people / "removed.txt").exists()


def test_the_person_goes_even_if_the_folder_cannot_be_written(desk):
    (desk.people / "removed.txt").mkdir()
    shutil.rmtree(desk.people / ".facelatch")
    (desk.people / ".facelatch").touch()
    desk.do("remove", "Ann")
    (desk.people / "removed.txt").rmdir()
    assert desk.train().enrolled == ["Bob"]


def test_a_bundle_is_closed_before_it_is_replaced(desk, monkeypatch):
    """Windows cannot replace a file that is open."""
    opened, replace, start = [], os.replace, zipfile.ZipFile.__init__

    def spy(archive, file, *more, **options):
        opened.extend([archive] * (file == desk.bundle))
        start(archive, file, *more, **options)

    def replace_closed(source, target):
        assert target != desk.bundle or not any(archive.fp for archive in opened)
        replace(source, target)

    monkeypatch.setattr(zipfile.ZipFile, "__init__", spy)
    monkeypatch.setattr(os, "replace", replace_closed)
    assert desk.do("remove", "Bob").enrolled == ["Ann"]
    assert opened


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_erasing_leaves_no_trace_and_the_person_stays_out(desk, tmp_path, monkeypatch):
    desk.hire("Bobbington", takes="abc")
    set_person(desk.people, "Bobbington", valid_until="2040-01-31")
    backup = desk.train().back_up(tmp_path / "backup", hidden=False)
    desk.do("train", desk.people, "-o", desk.folder / "trial.bundle").train()
    if (child := os.fork()) == 0:
        monkeypatch.setattr(Ledger, "save", lambda *_: os.kill(os.getpid(), signal.SIGKILL))
        desk.train()
    os.waitpid(child, 0)
    assert list(desk.folder.glob(".*.partial"))
    shutil.copytree(desk.people / "Bobbington", desk.people / "_old" / "Bobbington")
    desk.hire("_old/Zoe")
    erased = erase("bobbington", desk.key, bundle=desk.bundle)
    assert erased.names == ("Bobbington",)
    left = [path for path in desk.folder.rglob("*") if path.is_file()]
    disk = b"".join(os.fsencode(path) + path.read_bytes() for path in left)
    disk += msgspec.msgpack.encode(Ledger(desk.key).history.copy())
    face = face_of("Bobbington")
    assert not any(
        trace in disk for trace in (b"Bobbington", face.encode(), template(face).tobytes())
    )
    assert (desk.people / "_old/Zoe/a.jpg").exists()
    assert desk.restore_from(backup).train().enrolled == ["Ann", "Bob"]
    assert desk.do("restore", "Bobbington").train().enrolled == ["Ann", "Bob", "Bobbington"]


def test_a_training_is_repeated_with_its_choices(desk):
    desk.do("train", desk.people, "-o", desk.bundle, "--false-accept", "1/500")
    trained = retrain(desk.hire("Cy").people, desk.key, desk.folder / "unused.bundle")
    assert (trained.changes, desk.manifest.recipe.calibration.false_accept) == (
        ["Added: 'Cy'."],
        1 / 500,
    )


def test_a_damaged_history_is_named_and_its_copies_carry_on(desk, said):
    history = desk.do("remove", "Bob").folder / "key.history"
    history.write_bytes(history.read_bytes()[:-1])
    assert desk.try_training() == 1
    assert "key.history: is damaged" in said()
    history.unlink()
    (desk.people / "removed.txt").unlink()
    desk.bundle.unlink()
    assert desk.train().enrolled == ["Ann"]


def test_a_new_key_keeps_the_leavers_out(desk):
    desk.do("remove", "Bob").key.unlink()
    assert desk.train().enrolled == ["Ann"]
