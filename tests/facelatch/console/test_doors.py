"""Visits and doors in words, and what is said while a door or the broker is away."""

from contextlib import closing
from typing import get_args

import pytest

from edge_runtime.decision.modes import Mode
from edge_runtime.log.events import EventType, Part
from edge_runtime.reasons import Reason
from edge_runtime.settings.outputs import MqttSettings
from export.keys import load_signing_key
from facelatch.console import wording
from firmware_config.provisioning.mosquitto import broker_files
from tests.brokers import HOST, Broker, wait_for
from tests.consoles import User, words
from tests.linked_doors import LinkedDoor


def test_each_reason_and_fault_has_its_words_and_remedy():
    assert set(wording.REASONS) == set(Reason) and set(wording.FAULTS) == set(get_args(Part))
    refusals = [words for reason, words in wording.REASONS.items() if reason != "recognized"]
    assert all(what and remedy for what, remedy in [*refusals, *wording.FAULTS.values()])
    assert set(wording.MODES) == set(Mode)
    worded = {*wording.OTHER_EVENTS, "visit", "fault", "recovered", "alarm", "mode"}
    assert set(get_args(EventType)) <= worded
    assert wording.explain({"type": "visit", "reason": "new_one"}).what == "Visit: new one"


@pytest.fixture
def broker(program, tmp_path):
    with Broker(program("mosquitto"), tmp_path / "broker", password="secret") as broker:
        yield broker


@pytest.fixture
def door(broker, site, tmp_path):
    with closing(LinkedDoor(tmp_path / "door", site, site.bundle, broker.settings)) as door:
        yield door.start()


@pytest.fixture
def admin(start, site, broker, door):
    user = User(start(site, broker.settings)).join("owner")
    wait_for(lambda: "Working" in user.reads("/doors"))
    return user


def test_visits_are_explained_filtered_and_exported(admin, door, site):
    ana = admin.page_of("Ana").rpartition("/")[2]
    door.visit("=cmd|<b>", factors=["face", "pin"], mode="unlocked")
    near = {"decision": "denied", "likely": "Ana", "likely_id": ana, "margin": -0.3}
    for _ in range(2):
        door.journal.record("visit", "weak_match", **near)
    door.journal.record("visit", "unknown_card", decision="denied", card="12:345")
    wait_for(lambda: "Card 12:345" in admin.reads("/visits"))
    page = admin.reads("/visits")
    assert "=cmd|<b> Let in at front · face and PIN · unlocked by schedule" in page
    assert "Perhaps Ana" in page and "50% of the evidence" in page and "sunglasses" in page
    assert "<b>" not in admin.get("/visits").text
    for query in "person=ana", f"who={ana}", "show=denied&door=front&since=2020-01-01":
        page = admin.reads(f"/visits?{query}")
        assert "Perhaps Ana" in page and "=cmd" not in page
    assert "Nothing matches" in admin.reads("/visits?until=2020-01-01")
    for query in "since=soon", "until=9999-99-99", "before=x":
        assert admin.get(f"/visits?{query}").status_code == 409
    table = admin.get("/visits.csv?show=granted").text
    assert ",'=cmd|<b>," in table and "Ana" not in table
    wait_for(lambda: "Refused on 2 of their last 2" in admin.reads("/?show=drifting"))

    assert "Did you mean 'Bob'" in words(admin.submit("/cards/12:345", name="Bobb"))
    admin.submit("/cards/12:345", name="bob")
    assert "belongs to 'Bob'" in words(admin.submit("/cards/12:345", name="Ana"))
    wait_for(lambda: "front: confirmed" in admin.reads())
    assert door.bundles.store.active.roster.access("front").holder("12:345").name == "Bob"


def test_a_removal_outlasts_the_broker_and_is_confirmed_only_when_true(admin, broker, door):
    broker.stop()
    wait_for(lambda: "out of reach" in admin.reads())
    assert admin.press("/doors/pause", door="front").status_code == 409
    admin.press(f"{admin.page_of('Bob')}/remove")
    page = admin.reads()
    assert "the doors do not have it yet" in page and "confirmed" not in page
    broker.start()
    wait_for(lambda: "Every door has confirmed" in admin.reads())
    assert door.bundles.admitted == ["Ana", "Cy"]
    broker.stop()
    wait_for(lambda: "Which doors have it cannot be seen" in admin.reads())


def test_a_door_that_is_off_is_named(admin, door):
    door.close()
    url = admin.page_of("Bob")
    admin.press(f"{url}/erase", sure="on")
    wait_for(lambda: "front: offline" in admin.reads())
    page = admin.reads("/privacy")
    assert "Not every door has confirmed" in page and "Still to confirm: front" in page
    assert "not a door of this site" in words(admin.press("/doors/pause", door="back"))
    admin.press("/doors/forget", door="front")
    wait_for(lambda: "No door has reported" in admin.reads("/doors"))


def test_a_broker_that_starts_later_gets_the_sites_login(start, site, program, tmp_path):
    folder = tmp_path / "late"
    files = broker_files(load_signing_key(site.key), [], str(folder))
    broker = Broker(program("mosquitto"), folder, files=files)
    user = User(start(site, MqttSettings(HOST, broker.port))).join("owner")
    wait_for(lambda: "out of reach" in user.reads())
    with broker:
        wait_for(lambda: "No door has reported" in user.reads("/doors"))
        wait_for(lambda: "No visits yet" in user.reads("/visits"))
        assert user.console.collector.catch_up() == []
