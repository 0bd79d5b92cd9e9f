from contextlib import closing

import pytest

from edge_runtime.door.gpio import serial_device
from edge_runtime.errors import FacelatchError
from edge_runtime.log.journal import Journal
from edge_runtime.outputs import serial_port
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


PI_4, PI_5 = b"raspberrypi,4-model-b\0brcm,bcm2711\0", b"raspberrypi,5-model-b\0brcm,bcm2712\0"


def board(root, compatible, serial0, *devices):
    (root / "proc/device-tree").mkdir(parents=True)
    (root / "proc/device-tree/compatible").write_bytes(compatible)
    (root / "dev").mkdir()
    for name in serial0, *devices:
        (root / "dev" / name).touch()
    (root / "dev/serial0").symlink_to(serial0)
    return root


@pytest.mark.parametrize("port", ["/dev/serial0", "/dev/ttyAMA0", "/dev/ttyS0"])
@pytest.mark.parametrize(
    ("layout", "header"),
    [
        ((PI_5, "ttyAMA10", "ttyAMA0", "ttyS0"), "ttyAMA0"),
        ((PI_4, "ttyAMA0", "ttyS0"), "ttyAMA0"),  # Bluetooth is off
        ((PI_4, "ttyS0", "ttyAMA0"), "ttyS0"),
    ],
)
def test_on_a_pi_each_usual_name_reaches_the_header(tmp_path, port, layout, header):
    root = board(tmp_path, *layout)
    assert serial_device(port, root) == str(root / "dev" / header)
    assert serial_device("/dev/ttyUSB0", root) == "/dev/ttyUSB0"


def test_a_header_uart_that_is_off_is_an_error_and_other_boards_keep_their_names(tmp_path):
    with pytest.raises(FacelatchError, match="GPIO 14 and 15 is off"):
        serial_device("/dev/serial0", board(tmp_path / "pi", PI_5, "ttyAMA10"))
    assert serial_device("/dev/ttyS0", board(tmp_path, b"other\0", "ttyS1")) == "/dev/ttyS0"


def test_the_port_that_is_opened_is_the_resolved_one(monkeypatch):
    monkeypatch.setattr(serial_port, "serial_device", {"/dev/serial0": "loop://"}.get)
    with serial_port.open_port(SerialSettings("/dev/serial0")) as port:
        assert port.name == "loop://"
