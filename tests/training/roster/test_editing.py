import csv
import io
from datetime import date, time

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from edge_runtime.bundle.roster import Person, folded
from edge_runtime.errors import FacelatchError
from training.enrolment.folder import name_of, person_folders
from training.roster.editing import (
    add_person,
    delete_row,
    folder_name,
    read_rows,
    read_terms,
    rename_person,
    rename_row,
    set_person,
)
from training.roster.site import read_site

ROSTER = '\ufeffStaff list\r\nName;Valid from;#Desk\r\n"Ann";2097-01-02; "3\n4"\r\n;;\r\nBob;;5'


@pytest.fixture
def people(tmp_path):
    for name in "Ann", "Bob":
        (tmp_path / name).mkdir()
        (tmp_path / name / "1.jpg").touch()
    return tmp_path


@pytest.fixture
def roster(people):
    (people / "people.csv").write_bytes(ROSTER.encode())
    return people / "people.csv"


def everybody(people):
    site = read_site(people, map(name_of, person_folders(people)))
    return {person.name: person for person in site.people + site.cardholders}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_the_other_rows_and_the_dialect_stay(people, roster, encoding):
    roster.write_bytes(ROSTER.encode(encoding))
    roster.chmod(0o664)
    set_person(people, "bob", valid_from="2097-05-06")
    edited = ROSTER.replace("Bob;;5", "Bob;2097-05-06;5\r\n")
    assert roster.read_bytes().decode(encoding) == edited
    assert roster.stat().st_mode & 0o777 == 0o664
    assert delete_row(people, "Ann")
    assert not delete_row(people, "Ann")
    assert roster.read_bytes().decode(encoding) == edited.replace(
        '"Ann";2097-01-02; "3\n4"\r\n', ""
    )


def test_a_new_column_changes_nobody_else(people, roster):
    roster.write_bytes((ROSTER + "\r\nName;Valid from;#Desk\r\n").encode())
    ann = everybody(people)["Ann"]
    bob = set_person(
        people, "Bob", valid_until="2097-05-06T17:30", hours="Mon\nSat", consent="signed; on paper"
    )
    assert everybody(people) == {"Ann": ann, "Bob": bob}
    assert (bob.until_time, len(bob.hours)) == (time(17, 30), 2)
    assert read_rows(people)[1].cells["consent"] == "signed; on paper"
    assert set_person(people, "Bob", valid_until="", hours="") == Person("Bob")


def test_editing_neither_raises_nor_settles_the_doubt_of_a_short_row(people, roster):
    roster.write_text("name,valid_from,groups\nAnn,2097-01-02\nBob\n")
    set_person(people, "Bob", valid_from="2097-01-01", valid_until="2097-05-06")
    assert everybody(people)["Ann"] == Person("Ann", valid_from=date(2097, 1, 2))
    roster.write_text("name,valid_from,valid_until\nAnn,2097-01-02\nBob\n")
    set_person(people, "Bob", valid_from="2097-01-01", card="1:1")
    with pytest.raises(FacelatchError, match="row 2: ends early"):
        everybody(people)
    with pytest.raises(FacelatchError, match="ends early"):
        set_person(people, "Ann", groups="staff")


def test_an_end_at_midnight_does_not_give_the_day_after(people):
    ann = set_person(people, "Ann", valid_until="2097-05-06T00:00")
    assert ann == Person("Ann", valid_until=date(2097, 5, 5))


def test_a_site_without_a_roster_gets_one_when_it_needs_one(people):
    add_person(people, "Cy", groups="")
    assert not (people / "people.csv").exists()
    before = everybody(people)
    add_person(people, "Di", card="1:30")
    assert everybody(people) == before | {"Di": Person("Di", card="1:30")}
    assert (people / "people.csv").stat().st_mode & 0o777 == 0o600
    # Excel would make a time of it.
    assert "'1:30" in (people / "people.csv").read_text()


@pytest.mark.parametrize(
    ("name", "fields", "message"),
    [
        ("Cy", {"card": "65566"}, "belongs to 'Ann'"),
        ("Cy", {"groups": "staf"}, "Did you mean 'staff'"),
        ("Cy", {"valid_until": "soon"}, "is not a date"),
        ("Cy", {"pin": "12a4"}, "4 to 12 digits"),
        ("Cy", {"consent": "\0"}, "control character"),
        ("Cy", {"consent": "a" * 2000}, "Shorten it"),
        ("ANN", {}, "there already"),
        (" ", {}, "A name needs"),
        ("é" * 200, {}, "A name needs"),
    ],
)
def test_a_refused_change_leaves_nothing_behind(people, roster, name, fields, message):
    (people / "rules.toml").write_text('timezone="UTC"\n[[allow]]\ngroups="staff"\ndoors="*"')
    set_person(people, "Ann", card="1:30")
    before = roster.read_bytes(), sorted(people.iterdir())
    with pytest.raises(FacelatchError, match=message):
        add_person(people, name, **fields)
    assert (roster.read_bytes(), sorted(people.iterdir())) == before


def test_a_card_is_compared_as_training_reads_it(people, roster):
    roster.write_text("name,card\nAnn,'212:7041\nBob,\n")
    with pytest.raises(FacelatchError, match="belongs to 'Ann'"):
        set_person(people, "Bob", card="212:7041")
    assert set_person(people, "Bob", card="212:7041", removed={"Ann"}).card


def test_anothers_slip_holds_nobody_up(people, roster):
    roster.write_text("name,valid_until,revoked\nAnn,soon,\nBob,,\n")
    assert set_person(people, "Bob", groups="staff").groups == ("staff",)


def test_renaming_keeps_the_rights(people, roster):
    with pytest.raises(FacelatchError, match="already"):
        rename_row(people, "Ann", "bob")
    rename_row(people, "Ann", "Anna")
    (people / "Ann").rename(people / "Anna")
    assert everybody(people)["Anna"].valid_from == date(2097, 1, 2)


def test_a_file_that_is_open_in_a_spreadsheet_is_left_alone(people, roster):
    (people / ".~lock.people.csv#").touch()
    with pytest.raises(FacelatchError, match="is open in a spreadsheet"):
        delete_row(people, "Ann")


@given(st.text("=+-@'\"/\\.,;|#a é1:<", min_size=1, max_size=6).filter(str.strip))
@example("../../x")
@example("..")
@example("=cmd|' /C calc'!A0")
@example("people.csv")
@example("Thumbs.db")
@example("__MACOSX")
@example("name")
def test_any_name_stays_text_and_inside_the_folder(tmp_path_factory, typed):
    people = tmp_path_factory.mktemp("people")
    folder = add_person(people, typed, card="212:7041")
    assert folder.resolve().parent == people.resolve()
    assert folded(folder.name) == folded(typed)
    assert everybody(people) == {folder.name: Person(folder.name, card="212:7041")}
    text = (people / "people.csv").read_text(encoding="utf-8")
    cells = [cell for row in csv.reader(io.StringIO(text)) for cell in row if cell != "-"]
    assert not any(cell.startswith(tuple("=+-@")) for cell in cells)


def test_a_folders_name_is_no_path_and_otherwise_as_typed():
    typed = ["/etc/x", "a\\b", "..", " Ann  O'Neil Jr ", "Jose\u0301"]
    assert list(map(folder_name, typed)) == ["／etc／x", "a＼b", "．．", "Ann O'Neil Jr", "José"]


def test_a_rename_that_the_roster_refuses_leaves_the_folder(tmp_path):
    (tmp_path / "Ann").mkdir()
    (tmp_path / "people.csv").write_text("name,card\nAnn,\nBob,1:2\n")
    with pytest.raises(FacelatchError, match="already"):
        rename_person(tmp_path, "Ann", "bob")
    rename_person(tmp_path, "Ann", "Anna")
    assert sorted(read_terms(tmp_path)) == ["anna", "bob"] and (tmp_path / "Anna").is_dir()
