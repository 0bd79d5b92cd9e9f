import ssl
from contextlib import ExitStack, closing

import pytest
from msgspec.structs import replace

from edge_runtime.errors import FacelatchError
from edge_runtime.log.journal import Journal
from edge_runtime.outputs.client import connect, hang_up
from edge_runtime.outputs.home_assistant import discovery_topic
from edge_runtime.outputs.mqtt import MqttLink
from edge_runtime.outputs.outbox import Outbox
from edge_runtime.outputs.topics import MAX_MESSAGE_BYTES, Health, topic
from edge_runtime.settings.camera import CameraSettings
from edge_runtime.settings.door import DoorSettings
from edge_runtime.settings.model import Settings
from edge_runtime.settings.outputs import LogSettings
from tests.brokers import Broker, wait_for


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def start_broker(stack, program, tmp_path):
    return lambda **options: stack.enter_context(Broker(program("mosquitto"), tmp_path, **options))


@pytest.fixture
def link(stack, tmp_path):
    def start(broker, name="front", handlers=None):
        door = DoorSettings(17, "high", sensor_pin=23)
        mqtt = replace(broker.settings, remote_unlock=True, anonymous_commands=True)
        settings = Settings(name, "b", "k", "s", CameraSettings(0), door=door, mqtt=mqtt)
        journal = Journal(tmp_path, name, LogSettings(), ["mqtt"], lambda: True)
        stack.callback(journal.close)
        health = Health(name, 7, paused=True, open=False, faults={"camera": "gone"})
        link = MqttLink(settings, Outbox(journal, "mqtt"), lambda: health, handlers or {})
        stack.enter_context(closing(link)).start()
        return journal

    return start


def test_events_of_an_outage_come_late_and_never_reach_home_assistant(start_broker, link):
    broker = start_broker()
    listener = broker.listen()
    journal = link(broker)
    wait_for(lambda: listener.payloads("facelatch/front/health"))
    broker.stop()
    wait_for(lambda: "mqtt" in journal.faults.current)
    journal.record("visit", "recognized", decision="granted", person="earlier")
    broker.start()
    wait_for(lambda: len(listener.payloads("facelatch/front/event")) >= 3)
    journal.record("visit", "recognized", decision="granted", person="now")
    live = wait_for(lambda: listener.objects("facelatch/front/live"))
    assert [(event["event_type"], event["person"]) for event in live] == [("granted", "now")]
    events = listener.objects("facelatch/front/event")
    assert [(event["type"], event["late"]) for event in events] == [
        ("fault", True), ("visit", True), ("recovered", False), ("visit", False)
    ]  # fmt: skip


def test_odd_names_stay_text(start_broker, link):
    broker = start_broker()
    listener = broker.listen("facelatch/+/event")
    name, person = "王+#/\n1", "<b>=Иван\n\u2028"
    link(broker, name).record("visit", "recognized", person=person)
    (event,) = wait_for(lambda: listener.objects("facelatch/王%2B%23%2F%0A1/event"))
    assert (event["door"], event["person"]) == (name, person)


def test_the_door_announces_itself_again_when_home_assistant_starts(start_broker, link):
    broker = start_broker()
    listener = broker.listen()
    link(broker)
    wait_for(lambda: listener.payloads(discovery_topic("front")))
    listener.publish("homeassistant/status", "online")
    wait_for(lambda: len(listener.payloads(discovery_topic("front"))) == 2)


def test_a_retained_command_is_flagged_and_an_oversized_one_never_arrives(start_broker, link):
    broker, heard = start_broker(), []
    listener = broker.listen("facelatch/front/status")
    link(broker, handlers={"command": lambda *message: heard.append(message)})
    wait_for(lambda: listener.messages)
    listener.publish(topic("front", "command"), b"x" * (MAX_MESSAGE_BYTES + 1))
    listener.publish(topic("front", "command"), b"kept", retain=True)
    listener.publish(topic("front", "command"), b"live")
    wait_for(lambda: len(heard) >= 2)
    assert heard == [(b"kept", True), (b"live", False)]


def test_an_event_that_the_broker_refuses_is_not_counted_as_delivered(start_broker, link):
    journal = link(start_broker(acl="topic read #\n"))
    journal.record("door", "opened")
    assert "refused an event" in wait_for(lambda: journal.faults.current.get("mqtt"))
    assert journal.progress.cursors["mqtt"] == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"password": "wrong"}, "username and password"),
        ({"ca_file": None, "tls": True}, "certificate is not trusted"),
        ({"host": "localhost"}, "certificate is not trusted"),
        ({"ca_file": None}, "host, port and tls"),
    ],
)
def test_a_failed_connection_says_why(start_broker, change, message):
    broker = start_broker(tls=True, password="secret")
    with pytest.raises(FacelatchError, match=message):
        connect(replace(broker.settings, **change))


def test_a_ca_without_the_extensions_that_python_3_13_wants_is_trusted(start_broker, monkeypatch):
    def strict(**options):
        context = usual(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    usual = ssl.create_default_context
    monkeypatch.setattr(ssl, "create_default_context", strict)
    hang_up(connect(start_broker(tls=True).settings))
