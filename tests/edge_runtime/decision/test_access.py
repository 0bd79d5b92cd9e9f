from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from edge_runtime.bundle.roster import Permit, Person, Rules, Span
from edge_runtime.decision.access import Access
from edge_runtime.reasons import Reason

BERLIN = ZoneInfo("Europe/Berlin")
OFFICE = Span((0, 1, 2, 3, 4), 7 * 60, 19 * 60)
NIGHT = Span((4, 5), 22 * 60, 30 * 60)
RULES = Rules(
    "Europe/Berlin",
    (
        Permit(("owners",), ("*",), None, on_holidays=True),
        Permit(("staff",), ("front", "café"), (OFFICE,)),
        Permit(("cleaners",), ("front",), (NIGHT,)),
        Permit(("guards",), ("front",), (OFFICE,), on_holidays=True),
    ),
    holidays=(date(2027, 3, 26),),
)
PEOPLE = [
    Person("owner", ("owners",)),
    Person("clerk", ("staff",)),
    Person("cleaner", ("cleaners",)),
    Person("guard", ("guards", "cleaners")),
    Person("guest", ("owners",), date(2027, 6, 1), date(2027, 6, 30)),
    Person("nobody"),
]
FRONT = Access(PEOPLE, RULES, "Front")


def at(text):
    return datetime.fromisoformat(text).replace(tzinfo=BERLIN).astimezone(UTC)


@pytest.mark.parametrize(
    ("name", "time", "refusal"),
    [
        ("clerk", "2027-01-04 06:59:59", Reason.OUTSIDE_HOURS),
        ("clerk", "2027-01-04 07:00", None),
        ("clerk", "2027-01-04 18:59:59", None),
        ("clerk", "2027-01-04 19:00", Reason.OUTSIDE_HOURS),
        ("clerk", "2027-01-09 12:00", Reason.OUTSIDE_HOURS),
        ("cleaner", "2027-01-08 01:00", Reason.OUTSIDE_HOURS),
        ("cleaner", "2027-01-08 23:59:59", None),
        ("cleaner", "2027-01-09 00:00", None),
        ("cleaner", "2027-01-10 05:59", None),
        ("cleaner", "2027-01-10 06:00", Reason.OUTSIDE_HOURS),
        ("cleaner", "2027-01-10 23:00", Reason.OUTSIDE_HOURS),
        ("clerk", "2027-03-26 12:00", Reason.OUTSIDE_HOURS),
        ("guard", "2027-03-26 12:00", None),
        ("owner", "2027-03-26 12:00", None),
        ("cleaner", "2027-03-27 01:00", Reason.OUTSIDE_HOURS),
        ("guest", "2027-05-31 23:59:59", Reason.NOT_YET_VALID),
        ("guest", "2027-06-01 00:00", None),
        ("guest", "2027-06-30 23:59:59", None),
        ("guest", "2027-07-01 00:00", Reason.EXPIRED),
        ("nobody", "2027-01-04 12:00", Reason.NOT_PERMITTED),
        ("leaver", "2027-01-04 12:00", Reason.REMOVED),
    ],
)
def test_hours_nights_holidays_and_dates_follow_the_sites_wall_clock(name, time, refusal):
    assert FRONT.refusal(name, at(time)) is refusal


@pytest.mark.parametrize(
    ("saturday", "hours"), [("2027-03-27", 7), ("2027-07-03", 8), ("2027-10-30", 9)]
)
def test_a_night_is_unbroken_when_the_clocks_change(saturday, hours):
    noon = at(f"{saturday} 12:00")
    admitted = [
        m for m in range(24 * 60) if not FRONT.refusal("cleaner", noon + timedelta(0, m * 60))
    ]
    assert admitted == list(range(10 * 60, (10 + hours) * 60))


def test_without_a_trusted_clock_only_the_time_limited_are_refused():
    assert {person.name: FRONT.refusal(person.name, None) for person in PEOPLE} == {
        "owner": None,
        "clerk": Reason.CLOCK_UNTRUSTED,
        "cleaner": Reason.CLOCK_UNTRUSTED,
        "guard": Reason.CLOCK_UNTRUSTED,
        "guest": Reason.CLOCK_UNTRUSTED,
        "nobody": Reason.NOT_PERMITTED,
    }


def test_a_door_needs_a_clock_only_for_those_who_may_use_it():
    assert FRONT.needs_clock
    assert not Access(PEOPLE[:4], RULES, "store").needs_clock


def test_rules_name_doors_in_any_case_and_unicode_form():
    noon = at("2027-01-04 12:00")
    assert Access(PEOPLE, RULES, "CAFE\u0301").refusal("clerk", noon) is None
    assert Access(PEOPLE, RULES, "store").refusal("clerk", noon) is Reason.NOT_PERMITTED
    assert not Access(PEOPLE, Rules("UTC", RULES.permits[1:]), "store").has_rule


def test_without_rules_everyone_may_enter_within_their_dates():
    access = Access(PEOPLE, None, "front")
    assert access.refusal("nobody", None) is None
    assert access.refusal("guest", at("2027-07-03 12:00")) is Reason.EXPIRED
