"""Cards, PINs, hours and times of day, from the roster's cells to the site."""

import io
import re
from datetime import date, time

import pytest

from edge_runtime.bundle.roster import Person, Span
from edge_runtime.command_line import dispatch
from edge_runtime.decision.credentials import pin_matches
from edge_runtime.errors import FacelatchError
from training.roster import tables
from training.roster.site import read_site

EVERYONE = 'timezone = "UTC"\n[[allow]]\ngroups = "*"\ndoors = "*"\n'


@pytest.fixture
def read(tmp_path):
    def read(roster, rules=None, names=("Ann",), removed=()):
        (tmp_path / "people.csv").write_text(roster, encoding="utf-8")
        if rules:
            (tmp_path / "rules.toml").write_text(rules)
        return read_site(tmp_path, names, removed)

    return read


@pytest.mark.parametrize(
    "card", ["212:7041", "0212 : 07041", "0013900673", "13900673.0", "'212:7041"]
)
def test_a_card_has_one_form(read, card):
    assert read(f"name,card\nAnn,{card}").people == (Person("Ann", card="212:7041"),)


def test_the_rules_give_the_format_that_splits_a_plain_number(read):
    roster = f"name,card\nAnn,{212 << 19 | 7041}"
    assert read(roster, 'card_format = "37-bit"\n' + EVERYONE).people[0].card == "212:7041"
    assert "Too long for card_format 26" in " ".join(read(roster, EVERYONE).notes)


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        *(("card", c, "as Text") for c in ("0.739583333", "212:34:00", "1.39E+11", "0", "70000:1")),
        ("hours", "Mon 9-5", "could be morning or afternoon"),
        ("hours", "Mon 08:00-12:00; 13:00-17:00", "names days for some spans"),
        ("hours", ";", "is not days"),
        ("valid_until", "2097-03-31 17:00+02:00", "is not a date"),
        ("valid_until", "2097-03-31 17:00:99", "does not exist"),
        ("valid_until", "17:00", "is not a date"),
        *((heading, "", "is not understood") for heading in ("revoked", "doors", "Last day")),
        ("notes", "31.03.2027", "has a date in row 2"),
    ],
)
def test_doubt_stops_training(read, column, cell, message):
    with pytest.raises(FacelatchError, match=re.escape(message)):
        read(f"name,{column}\nAnn,{cell}")


def test_what_offices_keep_beside_the_names_passes(read):
    roster = "name,E-mail,Phone,Employee ID,#Last day\nAnn,a@example.org,030 1234 5678,7,2001-01-01"
    assert read(roster).people == (Person("Ann"),)


@pytest.mark.parametrize(
    "text", ["2097-03-31 17:00", "2097-03-31T17:00:00", "3/31/2097 5:00 PM", "31 March 2097 at 5pm"]
)
def test_a_time_of_day(read, text):
    (ann,) = read(f"name,valid_from,valid_until\nAnn,2097-03-31 9:30,{text}").people
    day = date(2097, 3, 31)
    assert ann == Person("Ann", (), day, day, from_time=time(9, 30), until_time=time(17))
    with pytest.raises(FacelatchError, match="is before"):
        read(f"name,valid_from,valid_until\nAnn,2097-03-31 18:00,{text}")


def test_own_hours(read):
    (ann,) = read('name,hours\nAnn,"Mon, Thu 08:00-12:00; Sat"').people
    assert ann.hours == (Span((0, 3), 480, 720), Span((5,), 0, 1440))


def test_a_card_is_one_persons_until_they_are_removed(read):
    roster = "name,card\nAnn,212:7041\nBob,13900673"
    with pytest.raises(FacelatchError, match="row 3: the card 212:7041 belongs to 'Ann' in row 2"):
        read(roster)
    assert read(roster, removed={"Bob"}).people[0].card == "212:7041"


def test_a_card_needs_no_photo_or_folder(read, tmp_path):
    for name in "Ann", "Bob":
        (tmp_path / name).mkdir()
    (tmp_path / "Ann" / "1.jpg").touch()
    site = read("name,card\nCy,1:3\nAnn,1:1\nBob,1:2\ncy,1:3", names=["Ann", "Bob"])
    assert site.people == (Person("Ann", card="1:1"),)
    assert site.cardholders == (Person("Bob", card="1:2"), Person("Cy", card="1:3"))
    assert "A card opens no door until" in " ".join(site.notes)


def test_those_who_lack_what_a_door_asks_for_are_named(read):
    rules = EVERYONE + '[[ask]]\ndoors = "lab"\nfor = "face and PIN"'
    assert read("name\nAnn", rules).notes == ("No PIN, which a rule asks for: 'Ann'.",)


def test_rules_for_everyone_need_no_roster(tmp_path):
    (tmp_path / "rules.toml").write_text(EVERYONE)
    assert read_site(tmp_path, ["Ann"]).rules.permits[0].everyone


@pytest.mark.parametrize("roster", ["name,pin\nAnn,90817263", "name,groups\nAnn,,90817263"])
def test_a_clear_pin_stops_training_and_is_not_repeated(read, roster):
    with pytest.raises(FacelatchError, match="row 2") as error:
        read(roster)
    assert "90817263" not in str(error.value)


def test_the_pin_command_leaves_only_a_hash(tmp_path, monkeypatch, capsys):
    roster = tmp_path / "people.csv"
    roster.write_text("name,pin\nAnn,90817263\n")

    def pin(typed, *words):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        places = ["--people", str(tmp_path), "--key", str(tmp_path / "key")]
        return dispatch("", {"pin": ("training.commands.pin", "")}, ["pin", *words, *places])

    assert pin("00817263\n", "ann") == 0
    assert [pin("123\n", "Ann"), pin("", "Ann"), pin("00817263\n", "Anne")] == [1, 1, 1]
    assert "817263" not in roster.read_text() + capsys.readouterr().err
    assert pin_matches("00817263", read_site(tmp_path, ["Ann"]).people[0].pin_hash)
    assert pin("", "Ann", "--clear") == 0
    assert read_site(tmp_path, ["Ann"]).people == (Person("Ann"),)


def test_reading_stops_at_the_limit(read, monkeypatch):
    monkeypatch.setattr(tables, "MAX_PEOPLE", 200)
    # The open quotation mark would be the error if reading went on.
    with pytest.raises(FacelatchError, match="over the limit of 200 people"):
        read("name\n" + "Ann\n" * 201 + '"')
    assert read("name\n" + "Ann\n" * 200).people == (Person("Ann"),)
    with pytest.raises(FacelatchError, match="columns"):
        read("name,groups\nAnn" + "," * 1000)
