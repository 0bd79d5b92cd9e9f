from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest

from edge_runtime.log.text import Filter
from firmware_config.log.site_log import SiteLog
from tests.brokers import Broker, wait_for
from tests.desktops import Desktop, fit_made_up_faces
from tests.linked_doors import LinkedDoor


@pytest.fixture
def world(program, tmp_path, monkeypatch):
    """Two doors that have each let Bobbington in, and that the desktop has heard."""
    monkeypatch.setattr("training.train.fit_faces", fit_made_up_faces)
    desk = Desktop(tmp_path / "desk").hire("Ann", "Bobbington").train()
    (bob,) = (person for person in desk.manifest.recipe.people if person.name != "Ann")
    with ExitStack() as stack:
        broker = stack.enter_context(Broker(program("mosquitto"), tmp_path / "broker"))
        doors = [
            LinkedDoor(tmp_path / name, desk, desk.bundle, broker.settings, name)
            for name in ("front", "back")
        ]
        for door in doors:
            stack.enter_context(closing(door)).start().visit(bob.name, person_id=bob.id)
            door.settle()
        desk.do("log", address := f"mqtt://{broker.settings.label}")
        yield SimpleNamespace(desk=desk, doors=doors, address=address, bob=bob, broker=broker)


def test_one_erasure_reaches_the_desktop_and_every_door(world, tmp_path, capsys):
    desk, (front, back) = world.desk, world.doors
    (desk.people / "Bobbington").rename(desk.people / "Robert")
    back.close()
    assert desk.run("erase", "robert", "--broker", world.address, "--timeout", "0") == 1
    assert "Still to confirm: back" in capsys.readouterr().out
    back.start()
    desk.do("erase", "--broker", world.address)
    assert "Confirmed by: back, front." in capsys.readouterr().out
    assert front.bundles.admitted == back.bundles.admitted == ["Ann"]
    front.close(), back.close(), world.broker.stop()
    folders = desk.folder, front.state, back.state, world.broker.folder
    files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    assert [f for f in files if b"Bobbington" in f.read_bytes() or "Robert" in str(f)] == []


def test_someone_whom_only_the_logs_know_is_erased_and_a_slip_erases_nobody(world, capsys):
    desk, (front, _) = world.desk, world.doors
    front.visit("Long Gone")
    front.settle()
    assert desk.run("erase", "Bobington", "--broker", world.address) == 1
    assert "Did you mean" in capsys.readouterr().err
    desk.do("erase", "long gone", "--broker", world.address)
    assert [event["person"] for event in front.events("visit")] == ["Bobbington", None]


def test_without_a_broker_it_says_what_is_left_to_do(world, capsys):
    assert world.desk.run("erase", "Bobbington") == 1
    out, error = capsys.readouterr()
    assert "Still to confirm: back, front" in out and "until you flash" in error


def test_someone_restored_before_a_door_confirmed_is_logged_again(world):
    desk, (front, back) = world.desk, world.doors
    back.close()
    desk.run("erase", "Bobbington", "--broker", world.address, "--timeout", "0")
    desk.hire("Bobbington").do("restore", "Bobbington").train()
    desk.do("flash", desk.bundle, world.address)
    serial = desk.manifest.serial
    wait_for(lambda: front.events("erasure") and front.bundles.store.status.serial == serial)
    front.close()
    front.start().visit("Bobbington", person_id=world.bob.id)
    desk.do("log", world.address)
    assert len(SiteLog(desk.key).page(Filter(person="Bobbington")).events) == 1
    back.bundles.put(desk.bundle)
    wait_for(lambda: back.bundles.store.poll() or back.bundles.store.status.serial == serial)
    back.start()
    desk.do("erase", "--broker", world.address)
