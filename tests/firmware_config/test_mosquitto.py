"""The site's users and access list, in the real Mosquitto."""

from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from edge_runtime.outputs.client import LoginRefusedError, connect
from edge_runtime.outputs.home_assistant import discovery_topic
from export.keys import load_signing_key
from firmware_config.fleet.publishing import publish
from firmware_config.log.collector import Collector
from firmware_config.log.erasures import erase_from_logs
from firmware_config.provisioning import mosquitto
from tests.brokers import Broker, wait_for
from tests.linked_doors import LinkedDoor
from tests.sites import Site

ODD = "Tür #2: a/b + c"


@pytest.fixture
def world(program, tmp_path):
    site = Site(tmp_path)
    key = load_signing_key(site.key)
    files = mosquitto.broker_files(key, ["front", "Front", ODD], str(tmp_path / "broker"))
    with ExitStack() as stack:
        broker = stack.enter_context(Broker(program("mosquitto"), tmp_path / "broker", files=files))

        def login(name):
            return broker.login(mosquitto.door_login(key, name))

        def door(name):
            made = LinkedDoor(tmp_path, site, site.sign("Ana", "Bob"), login(name), name)
            return stack.enter_context(closing(made)).start()

        yield SimpleNamespace(
            site=site, broker=broker, door=door, login=login,
            desktop=broker.login(mosquitto.desktop_login(key)),
            home=broker.login(mosquitto.home_assistant_login(key)),
        )  # fmt: skip


def test_nobody_else_logs_in(world):
    for settings in world.broker.settings, replace(world.desktop, password=world.home.password):
        with pytest.raises(LoginRefusedError):
            connect(settings)


def test_a_removal_an_erasure_and_a_pause_pass_the_access_list(world):
    door, key = world.door(ODD), world.site.key
    door.visit("Bob")
    publish(world.site.sign("Ana"), key, world.desktop)
    with Collector(key, world.desktop) as collector:
        assert collector.catch_up(30) == []
        assert collector.await_receipt(erase_from_logs(key, ["Bob"], []).id, 30).confirmed == [ODD]
        assert collector.set_paused(ODD, True, 30)
    assert door.bundles.admitted == ["Ana"]
    assert door.journal.faults.current == {}


def test_home_assistant_pauses_even_a_door_that_is_off_and_another_door_cannot_resume_it(world):
    door, home = world.door("front"), world.broker.listen("#", world.home)
    wait_for(lambda: home.payloads(discovery_topic("front")))
    door.close()
    home.client.publish("facelatch/front/pause", "ON", qos=0)
    wait_for(lambda: home.payloads("facelatch/front/pause"))
    door.start()
    wait_for(lambda: door.remote.paused)
    neighbour = world.broker.listen("#", world.login("Front"))
    neighbour.publish("facelatch/front/pause", "OFF")
    home.publish("facelatch/front/status", "forged")
    home.publish("facelatch/front/pause", "?")
    wait_for(lambda: len(door.events("command")) > 1)
    assert [event["reason"] for event in door.events("command")] == ["paused", "malformed"]
    assert b"forged" not in home.payloads("facelatch/front/status")
    assert neighbour.messages == []
