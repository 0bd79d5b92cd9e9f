"""The desktop's commands and the door's receiver, through a real Mosquitto."""

import gc
import json
from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_runtime.bundle.archive import open_bundle
from edge_runtime.bundle.contents import describe
from edge_runtime.errors import FacelatchError
from edge_runtime.outputs.topics import Health, topic
from edge_runtime.updates.topics import Confirmation, Head, UpdateTopics
from facelatch.cli import main
from firmware_config.fleet.register import Register
from firmware_config.fleet.session import Session
from firmware_config.fleet.transfer import upload
from tests.brokers import Broker, wait_for
from tests.desktops import Doors
from tests.sites import NETWORK, Site, no_room, template


class Office(Doors):
    def __init__(self, folder, broker):
        site = Site(folder / "site")
        super().__init__(folder, broker, site, site.sign("ann", "bob"))

    def run(self, *words):
        return main([*map(str, words), "--key", str(self.site.key)])

    def flash(self, bundle):
        assert self.run("flash", bundle, self.address) == 0

    def wait(self, seconds=30):
        return self.run("doors", self.address, "--wait", "--timeout", seconds)

    def retain(self, where, payload):
        with Session(self.broker.settings) as session:
            session.retain([(where, payload)])

    def retained(self):
        with Session(self.broker.settings) as session:
            session.watch("facelatch-updates/#")
            return session.latest()


@pytest.fixture
def office(tmp_path, program):
    with (
        Broker(program("mosquitto"), tmp_path / "broker") as broker,
        Office(tmp_path, broker) as office,
    ):
        yield office


def test_a_removal_reaches_every_door_and_one_that_was_off(office, capsys):
    front = office.switch_on("front")
    office.switch_on("back + #1/2")
    office.switch_off("back + #1/2")
    office.flash(office.site.sign("ann"))
    wait_for(lambda: front.admitted == ["ann"])
    assert office.wait(0.3) == 1
    assert capsys.readouterr().err.endswith("is not confirmed by 'back + #1/2'.\n")
    back = office.switch_on("back + #1/2")
    assert office.wait() == 0
    assert back.admitted == ["ann"]


def test_networks_cross_once_and_nothing_crosses_in_the_clear(office):
    door = office.switch_on("front")
    listener = office.broker.listen("facelatch-updates/#")

    def bytes_sent(bundle):
        listener.messages.clear()
        office.flash(bundle)
        assert office.wait() == 0
        wait_for(lambda: len(listener.payloads(office.site.topics.inventory_topic)) == 2)
        return b"".join(message.payload for message in listener.messages)

    first = office.site.sign("annabel", "bob", network=NETWORK[::-1])
    traffic = bytes_sent(first)
    assert door.store.active.loaded["network.onnx"] == NETWORK[::-1]
    assert template("bob").tobytes() not in traffic
    assert b"annabel" not in traffic
    assert len(bytes_sent(office.site.sign("annabel", network=NETWORK[::-1]))) < 5000
    old_gallery = open_bundle(first).members["gallery.npz"]
    assert office.site.topics.pieces(old_gallery)[0][0] not in office.retained()


def test_an_old_update_changes_nothing(office, capsys):
    door = office.switch_on("front")
    office.flash(office.first)
    old = office.retained()
    office.flash(office.site.sign("ann"))
    assert office.wait() == 0
    assert office.run("flash", office.first, office.address) == 1
    assert "is older than" in capsys.readouterr().err
    for where, payload in old.items():
        office.retain(where, payload)
    wait_for(lambda: "refused" in door.outcomes)
    assert door.admitted == ["ann"]


@pytest.mark.parametrize("part", ["head", "piece", "piece sealed by a stolen door"])
def test_an_altered_update_admits_nobody_new_and_flashing_again_repairs_it(office, part):
    topics, bundle = office.site.topics, office.site.sign("ann", "eve")
    office.flash(bundle)
    piece = topics.pieces(open_bundle(bundle).members["gallery.npz"])[0][0]
    where = topics.head_topic if part == "head" else piece
    payload = office.retained()[where]
    forged = topics.seal(where, topics.unseal(where, payload)[::-1])
    office.retain(where, forged if "stolen" in part else payload[:-1] + bytes([payload[-1] ^ 1]))
    door = office.switch_on("front")
    wait_for(lambda: "refused" in door.outcomes)
    assert door.admitted == (["ann", "bob"] if part == "head" else ["ann"])
    office.flash(bundle)
    assert office.wait() == 0
    assert door.admitted == ["ann", "eve"]


def test_a_lost_piece_is_reported_and_asked_for_again(office, monkeypatch):
    monkeypatch.setattr("edge_runtime.updates.receiver.PIECE_SECONDS", 0.3)
    monkeypatch.setattr("edge_runtime.updates.receiver.RETRY_SECONDS", 0.1)
    bundle = office.site.sign("ann")
    office.flash(bundle)
    piece = office.site.topics.pieces(open_bundle(bundle).members["gallery.npz"])[0][0]
    payload = office.retained()[piece]
    office.retain(piece, b"")
    door = office.switch_on("front")
    wait_for(lambda: "did not arrive" in door.reports[-1][1])
    office.retain(piece, payload)
    assert office.wait() == 0
    assert door.outcomes == ["taken", "refused", "taken"]


def test_a_worn_network_is_mended_from_the_broker(office, monkeypatch):
    monkeypatch.setattr("edge_runtime.updates.receiver.RETRY_SECONDS", 0.1)
    door = office.switch_on("front", admit=lambda bundle: None)
    stored = door.state / "bundles" / describe(NETWORK).sha256
    stored.write_bytes(b"worn out")
    office.flash(office.site.sign("ann"))
    wait_for(lambda: stored.read_bytes() == NETWORK)
    assert door.outcomes == ["taken", "taken"]


def test_the_update_key_alone_cannot_enrol_anyone(office, tmp_path):
    door = office.switch_on("front")
    foreign = Site(tmp_path / "other").sign("eve")
    with Session(office.broker.settings) as session:
        upload(session, office.site.topics, open_bundle(foreign))
    wait_for(lambda: "refused" in door.outcomes)
    assert "not the trusted one" in door.reports[-1][1]
    assert door.admitted == ["ann", "bob"]


def test_another_key_is_named(office, tmp_path, capsys):
    office.switch_on("front")
    other = Site(tmp_path / "other")
    assert main(["flash", str(other.sign("eve")), office.address, "--key", str(other.key)]) == 0
    assert "Restore that key" in capsys.readouterr().err


def test_a_flash_that_is_cut_off_leaves_the_last_update_and_no_litter(office):
    office.flash(office.site.sign("ann"))
    count = len(office.retained())
    path = office.site.sign("eve", network=NETWORK[::-1])

    class CutOff(Session):
        def retain(self, messages):
            messages = list(messages)
            super().retain(messages[:2])
            if len(messages) > 2:
                raise KeyboardInterrupt

    with CutOff(office.broker.settings) as session, pytest.raises(KeyboardInterrupt):
        upload(session, office.site.topics, open_bundle(path))
    door = office.switch_on("front")
    wait_for(lambda: door.admitted == ["ann"])
    office.flash(office.site.sign("ann", "cy"))
    assert len(office.retained()) == count


def test_on_a_full_disk_the_leaver_is_out_but_the_door_does_not_confirm(office, capsys):
    office.flash(office.site.sign("ann", network=NETWORK[::-1]))
    topics = office.site.topics
    head = office.retained()[topics.head_topic]
    office.retain(topics.head_topic, b"")
    door = office.switch_on("front")
    with no_room(100_000):
        office.retain(topics.head_topic, head)
        wait_for(lambda: "unsaved" in door.outcomes)
    assert door.admitted == ["ann"]
    assert office.wait(0.3) == 1
    assert "is not saved" in capsys.readouterr().out
    office.retain(topics.head_topic, head)
    assert office.wait() == 0


def test_a_confirmation_cannot_be_forged_or_borrowed(office, capsys):
    front = office.switch_on("front")
    office.switch_on("back", keyed=False)
    office.flash(office.site.sign("ann"))
    wait_for(lambda: front.admitted == ["ann"])
    status = wait_for(lambda: front.outcomes == ["taken", "taken"] and front.store.status)
    status = msgspec.Raw(msgspec.json.encode(status))
    Register(office.site.key).add([("back", "")])
    proof = office.site.topics.proof(topic("front", "bundle"), status)
    office.retain(topic("back", "bundle"), msgspec.json.encode(Confirmation(status, proof)))
    assert office.wait(0.3) == 1
    assert "unproven" in capsys.readouterr().out


def test_a_bundle_that_was_never_flashed_is_not_confirmed(office, capsys):
    office.switch_on("front")
    office.flash(office.first)
    assert office.wait() == 0
    office.site.sign("ann")
    assert office.wait() == 1
    assert "It is not on the broker" in capsys.readouterr().err


def test_a_door_that_the_broker_forgot_is_missed_until_it_is_dropped(office, capsys):
    office.switch_on("front")
    device = office.switch_on("back").store.status.device
    office.switch_off("back")
    office.flash(office.site.sign("ann"))
    for leaf in "status", "bundle", f"bundle/{device}":
        office.retain(topic("back", leaf), b"")
    assert office.wait(0.3) == 1
    assert "unseen" in capsys.readouterr().out
    assert office.run("doors", office.address, "--forget", "front") == 1
    assert office.run("doors", office.address, "--forget", "back") == 0
    assert office.wait() == 0


def test_the_table_shows_faults_and_keeps_names_as_text(office, capsys):
    name = "[red]двер\x1b[2J\n"
    office.switch_on(name)
    health = Health(name, 0, clock_trusted=True, faults={"camera": "frozen"}, paused=True)
    office.retain(topic(name, "health"), msgspec.json.encode(health))
    office.retain(topic("junk", "health"), b"\xff[")
    assert office.run("doors", office.address) == 0
    _, row, _ = capsys.readouterr().out.splitlines()
    serial = open_bundle(office.first).manifest.serial
    assert " ".join(row.split()) == (
        rf"[red]двер\x1b[2J\n online, paused camera: frozen {serial} confirmed"
    )
    office.run("doors", office.address, "--json", "--door", name)
    assert json.loads(capsys.readouterr().out)["name"] == name


def test_a_session_leaves_no_descriptor_open(office):
    gc.disable()
    try:
        before = len(list(Path("/dev/fd").iterdir()))
        office.flash(office.first)
        assert len(list(Path("/dev/fd").iterdir())) <= before
    finally:
        gc.enable()


def test_tls_and_a_password(tmp_path, program, monkeypatch, capsys):
    with Broker(program("mosquitto"), tmp_path / "broker", tls=True, password="p@ss") as broker:
        office = Office(tmp_path, broker)
        address = f"mqtts://door@127.0.0.1:{broker.port}"
        words = "flash", office.first, address, "--ca-file", broker.settings.ca_file
        for password, status in ("wrong", 1), ("p@ss", 0):
            monkeypatch.setenv("FACELATCH_MQTT_PASSWORD", password)
            assert office.run(*words) == status
        assert "Check the username and password" in capsys.readouterr().err


def test_a_broker_that_forbids_writing_is_named(tmp_path, program, capsys):
    with Broker(program("mosquitto"), tmp_path / "broker", acl="topic read #\n") as broker:
        office = Office(tmp_path, broker)
        assert office.run("flash", office.first, office.address) == 1
        assert "the broker refused writing" in capsys.readouterr().err


CHANNEL = UpdateTopics("ab" * 32, "cd" * 32)


@given(st.binary(max_size=200), st.booleans())
def test_any_other_head_is_refused_in_one_line(data, sealed):
    with pytest.raises(FacelatchError, match=r"\Athe update on the broker is .*\Z"):
        CHANNEL.read_head(CHANNEL.seal(CHANNEL.head_topic, data) if sealed else data)


def test_a_head_cannot_ask_for_more_than_a_manifests_limit():
    head = msgspec.json.encode(Head(1, describe(b"").sha256, 17 << 20))
    with pytest.raises(FacelatchError, match="over the limit of 16 MiB"):
        CHANNEL.read_head(CHANNEL.seal(CHANNEL.head_topic, head))
