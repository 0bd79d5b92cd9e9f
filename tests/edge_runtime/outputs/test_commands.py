import json
import time
from contextlib import ExitStack, closing

import pytest
from msgspec.structs import replace

from edge_runtime.errors import FacelatchError
from tests.brokers import Broker, wait_for
from tests.linked_doors import LinkedDoor
from tests.sites import Site

PAUSE, COMMAND = "facelatch/front/pause", "facelatch/front/command"


@pytest.fixture
def set_up(program, tmp_path):
    def start(broker_password="secret", **changes):
        folder = tmp_path / "broker"
        broker = stack.enter_context(Broker(program("mosquitto"), folder, password=broker_password))
        site, mqtt = Site(tmp_path), replace(broker.settings, **changes)
        door = stack.enter_context(closing(LinkedDoor(tmp_path, site, site.sign("Ana"), mqtt)))
        return door.start(), broker.listen("facelatch/front/health")

    with ExitStack() as stack:
        yield start


def unlock():
    return json.dumps({"command": "unlock", "time": time.time()})


def reasons(door, count):
    wait_for(lambda: len(door.events("command")) >= count)
    return [event["reason"] for event in door.events("command")]


@pytest.mark.parametrize("login", [{}, {"username": "door", "password": "never checked"}])
def test_a_broker_that_admits_anyone_gives_no_commands(set_up, login):
    door, owner = set_up(None, **login)
    owner.publish(PAUSE, "ON")
    owner.publish(COMMAND, unlock())
    assert reasons(door, 2) == ["no_login", "no_login"]
    assert (door.remote.paused, door.unlocks) == (False, [])
    assert wait_for(lambda: owner.objects("facelatch/front/health"))[-1]["commands"] is False


@pytest.mark.parametrize("options", [{}, {"broker_password": None, "anonymous_commands": True}])
def test_commands_are_obeyed_behind_a_login_or_by_choice(set_up, options):
    door, owner = set_up(**options)
    owner.publish(PAUSE, "ON")
    owner.publish(COMMAND, unlock())
    wait_for(lambda: door.remote.paused and door.unlocks)


def test_of_what_is_sent_during_a_restart_only_a_pause_is_obeyed(set_up):
    door, owner = set_up()
    door.close()
    for topic, payload in (COMMAND, unlock()), (PAUSE, "ON"), (PAUSE, "OFF"):
        owner.publish(topic, payload)
    door.start()
    assert reasons(door, 2) == ["paused", "retained"]
    assert (door.remote.paused, door.unlocks) == (True, [])


def test_a_retained_pause_holds_until_it_is_lifted_and_then_stays_lifted(set_up):
    door, owner = set_up()
    door.close()
    owner.client.publish(PAUSE, "ON", qos=0, retain=True)
    owner.publish("facelatch/other", "that has arrived")
    door.start()
    wait_for(lambda: door.remote.paused)
    owner.client.subscribe(PAUSE)
    owner.publish(PAUSE, "OFF")
    wait_for(lambda: b"" in owner.payloads(PAUSE))
    door.close()
    door.start()
    owner.publish(PAUSE, "?")
    assert reasons(door, 3) == ["paused", "resumed", "malformed"]


def test_while_the_login_is_in_doubt_events_go_out_and_a_pause_waits(set_up, monkeypatch):
    def no_answer(*_, **__):
        raise FacelatchError("no answer")

    door, owner = set_up()
    door.close()
    owner.publish(PAUSE, "ON")
    monkeypatch.setattr("edge_runtime.outputs.mqtt._COMMANDS_RETRY_SECONDS", 0)
    with monkeypatch.context() as patch:
        patch.setattr("edge_runtime.outputs.commands.connect", no_answer)
        door.start()
        assert "commands" in door.journal.faults.current and not door.remote.paused
    wait_for(lambda: door.remote.paused)
