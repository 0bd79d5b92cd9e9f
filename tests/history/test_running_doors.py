"""From the desktop's commands, through the provisioned Mosquitto, to a real door's relay."""

import time
from contextlib import ExitStack

import pytest

from edge_runtime.decision.credentials import card_to_bits
from export.keys import load_signing_key
from firmware_config.provisioning import mosquitto
from tests.brokers import HOST, Broker, wait_for
from tests.desktops import Desktop
from tests.installations import Installation

D0, D1 = 5, 6
CARDS = {"Ann": "212:7041", "Bob": "212:7042"}
RULES = """timezone = "UTC"
allow = [{groups = "*", doors = "*"}]
ask = [{doors = "*", for = "face or card"}]
"""


class Office(Desktop, ExitStack):
    """A site of cardholders alone."""

    def __init__(self, folder, models, program):
        Desktop.__init__(self, folder)
        ExitStack.__init__(self)
        rows = "".join(f"{name},{card}\n" for name, card in CARDS.items())
        (self.people / "people.csv").write_text(f"name,card\n{rows}")
        (self.people / "rules.toml").write_text(RULES)
        self.do(
            "train", self.people, "-o", self.bundle, "--models", models, "--report", folder / "r"
        )
        self.signing_key = load_signing_key(self.key)
        files = mosquitto.broker_files(self.signing_key, ["front", "back"], str(folder / "broker"))
        self.broker = Broker(program, folder / "broker", files=files)
        self.address = f"mqtt://{HOST}:{self.broker.port}"

    def door(self, name):
        (self.folder / name).mkdir()
        login = mosquitto.door_login(self.signing_key, name)._asdict()
        door = Installation(
            self.folder / name,
            self.bundle,
            self.key,
            name=name,
            update_key=self.update_key,
            camera={"fps": 2},
            wiegand={"d0_pin": D0, "d1_pin": D1},
            mqtt={"host": HOST, "port": self.broker.port, **login},
        )
        self.callback(door.stop, kill=True)
        door.start()
        return door


@pytest.fixture
def office(tmp_path, models, program):
    with Office(tmp_path, models, program("mosquitto")) as office, office.broker:
        yield office


def answer(door, name):
    """To this person's card, once the door has turned to the newest bundle that it has taken."""
    before = len(door.events("visit"))
    time.sleep(0.6)
    door.tell("wiegand", D0, D1, card_to_bits(CARDS[name], 26))
    return wait_for(lambda: door.events("visit")[before:])[0]["reason"]


def test_a_card_alone_opens_until_its_holder_is_removed(office):
    door = office.door("front")
    assert answer(door, "Bob") == "recognized"
    wait_for(lambda: door.history() == [1, 0])
    office.do("remove", "Bob").do("flash", office.bundle, office.address)
    office.do("doors", office.address.replace("//", "//facelatch-desktop@"), "--wait")
    assert (answer(door, "Bob"), door.history()) == ("unknown_card", [1, 0])


def test_a_lockdown_holds_the_relay_over_a_restart_and_at_a_door_that_was_off(office):
    front, back = office.door("front"), office.door("back")
    office.do("flash", office.bundle, office.address)
    office.do("doors", office.address, "--wait", "--door", "front", "--door", "back")
    back.stop()
    assert office.run("lockdown", office.address, "--timeout", "0.5") == 1
    wait_for(lambda: front.events("mode", reason="lockdown"))
    front.stop(kill=True)
    office.broker.stop()
    front.start()
    assert answer(front, "Ann") == "lockdown"
    office.broker.start()
    back.start()
    office.do("doors", office.address, "--wait")
    assert answer(back, "Ann") == "lockdown"
    assert front.history() == back.history() == []
    office.do("lockdown", office.address, "--lift")
    for door in front, back:
        assert answer(door, "Ann") == "recognized"
        wait_for(lambda door=door: door.history() == [1, 0])
