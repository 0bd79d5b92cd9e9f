from contextlib import closing

import pytest

from edge_runtime.log.journal import Journal
from edge_runtime.outputs.outbox import Outbox
from edge_runtime.outputs.serial_port import SerialOutput
from edge_runtime.settings.outputs import LogSettings, SerialSettings
from tests.brokers import wait_for
from tests.terminals import Cable


@pytest.fixture
def line(tmp_path):
    cable = Cable(tmp_path / "tty")
    journal = Journal(tmp_path, "front", LogSettings(), ["serial"], lambda: True)
    output = SerialOutput(SerialSettings(str(cable.path)), Outbox(journal, "serial"))
    output.start()
    with closing(cable), closing(journal), closing(output):
        yield journal, cable


def test_a_name_cannot_break_its_line(line):
    journal, cable = line
    name = "王\r\n\x1b[2J\x85\u2028"
    journal.record("visit", "recognized", person=name)
    assert wait_for(cable.events)[0]["person"] == name
    assert cable.received.rstrip(b"\n").decode("ascii").isprintable()


def test_events_wait_while_the_port_is_unplugged(line):
    journal, cable = line
    journal.record("door", "opened")
    wait_for(cable.events)
    cable.close()
    journal.record("door", "closed")
    wait_for(lambda: "serial" in journal.faults.current)
    cable.plug_in()
    wait_for(lambda: len(cable.events()) == 4)
    assert [(event["type"], event["late"]) for event in cable.events()] == [
        ("door", False), ("door", True), ("fault", True), ("recovered", False)
    ]  # fmt: skip


def test_a_blocked_port_loses_nothing(line):
    journal, cable = line
    for _ in range(600):
        journal.record("door", "opened")
    assert "blocked" in wait_for(lambda: journal.faults.current.get("serial"))
    wait_for(lambda: any(event["type"] == "recovered" for event in cable.events()))
    seqs = list(dict.fromkeys(event["seq"] for event in cable.events()))
    assert seqs[:602] == list(range(1, 603))
