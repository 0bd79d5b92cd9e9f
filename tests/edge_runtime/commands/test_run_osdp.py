"""The real door process between a real libosdp reader and a real libosdp panel."""

import time
from contextlib import ExitStack

import osdp
import pytest
from osdp import commands, events

from edge_runtime.bundle.roster import Factors, Person
from edge_runtime.decision.credentials import hash_pin
from edge_runtime.errors import FacelatchError
from edge_runtime.readers.panel import Panel
from edge_runtime.settings.readers import OsdpSettings, read_key
from tests.brokers import wait_for
from tests.installations import asking
from tests.osdp_peers import OTHER_KEY, Line, card_read, card_reader, control_panel

CARD = "212:7041"


@pytest.fixture
def office(door, amend):
    """office(factors) gives the reader's and the panel's line. office.run(peer) stops it later."""
    with ExitStack() as stack:

        def open_office(factors):
            amend("0004", asking(factors), card=CARD, pin_hash=hash_pin("918273"))
            lines = Line(door.folder / "reader"), Line(door.folder / "panel")
            for line in lines:
                stack.callback(line.close)
            door.configure(osdp_reader=lines[0].settings, panel=lines[1].settings)
            return lines

        def run(peer):
            stack.callback(lambda: peer.thread and peer.teardown())
            return peer

        open_office.run = run
        yield open_office


def swipe_until(reader, card, condition):
    """As a person would: a read made before the line has settled is taken for an old one."""
    for _ in range(15):
        reader.submit_event(card_read(card))
        for _ in range(20):
            if condition():
                return
            time.sleep(0.1)
    pytest.fail("the card was never taken")


def test_face_and_pin_reach_the_panel_as_one_read_of_that_persons_card(door, office, visits):
    reader_line, panel_line = office(Factors.FACE_AND_PIN)
    door.start()
    reader, panel = office.run(card_reader(reader_line)), office.run(control_panel(panel_line))
    swipe_until(reader, "1:2", lambda: door.events("visit", reason="unknown_card", card="1:2"))
    assert panel.sc_wait(3, 30)
    door.show(visits["0004"])
    for keys, reason in (b"5555\r", "wrong_pin"), (b"77\x7f918273\r", "recognized"):
        reader.submit_event(events.KeyPress(data=keys))
        wait_for(lambda reason=reason: door.events("visit", reason=reason, person="0004"))
    assert panel.get_event(3, 10) == card_read(CARD)
    wait_for(lambda: door.events("panel", reason="presented", person="0004"))
    assert panel.get_event(3, 1) is None
    lamps = iter(lambda: reader.get_command(0.1), None)
    assert [c.temporary.on_color for c in lamps if isinstance(c, commands.LED)][
        -1
    ] is osdp.LEDColor.Green
    door.stop()
    assert door.events("visit", decision="granted")[0]["factors"] == ["face", "pin"]
    assert door.history() == [1, 0]
    assert not any(
        b"918273" in path.read_bytes() for path in door.state.rglob("*") if path.is_file()
    )


def test_no_read_outlives_an_outage_in_either_direction_and_noise_changes_none(door, office):
    reader_line, panel_line = office(Factors.FACE_OR_CARD)
    door.start()
    reader, panel = office.run(card_reader(reader_line)), office.run(control_panel(panel_line))
    assert panel.sc_wait(3, 30)
    panel_line.cut = True
    swipe_until(reader, CARD, lambda: door.events("visit", decision="granted"))
    wait_for(lambda: door.events("panel", reason="dropped", person="0004"))
    grants = len(door.events("visit", decision="granted"))
    panel_line.cut, reader_line.cut = False, True
    reader.submit_event(card_read(CARD))
    time.sleep(3)
    reader_line.cut = False
    swipe_until(reader, "1:2", lambda: door.events("visit", reason="unknown_card"))
    assert (len(door.events("visit", decision="granted")), panel.get_event(3, 0.1)) == (
        grants,
        None,
    )

    def passed_on(tries):
        nonlocal panel
        for _ in range(tries):
            # After an error libosdp's panel waits minutes to try again, so each try has a new one.
            panel.teardown()
            panel = office.run(control_panel(panel_line))
            panel.sc_wait(3, 5)
            reader.submit_event(card_read(CARD))
            if read := panel.get_event(3, 3):
                return read
        return None

    # Noise may lose a read, but never alters one, and both lines recover from it.
    reader_line.noise = panel_line.noise = 0.002
    assert passed_on(3) in (None, card_read(CARD))
    reader_line.noise = panel_line.noise = 0
    assert passed_on(12) == card_read(CARD)
    assert {event.get("card") for event in door.events("visit")} == {None, "1:2"}


def test_a_read_whose_reply_was_lost_is_not_sent_again_when_its_person_has_gone(tmp_path):
    line, logged = Line(tmp_path / "panel"), []
    link = Panel(OsdpSettings(**line.settings), lambda kind, outcome, **_: logged.append(outcome))
    link.start()
    panel, hear = control_panel(line), line.read
    try:
        wait_for(lambda: link.ready and panel.is_sc_active(3))
        link.present(None, 26)
        link.present(Person("Ann", card="9999:1"), 26)
        submit = link._reader.submit_event

        def submit_unheard(event):
            line.read = lambda count: hear(count)[:0]
            return submit(event)

        link._reader.submit_event = submit_unheard
        link.present(Person("Ann", card=CARD), 26)
        time.sleep(2.5)
        line.read = hear
        wait_for(lambda: logged == ["no_card", "no_card", "dropped"])
        assert panel.get_event(3, 1.5) is None
    finally:
        panel.teardown()
        link.close()


@pytest.mark.parametrize("key", [OTHER_KEY, None], ids=["wrong", "none"])
def test_a_wrong_key_or_none_opens_nothing_and_is_reported(door, office, key):
    reader_line, panel_line = office(Factors.FACE_OR_CARD)
    door.start()
    reader = office.run(card_reader(reader_line, key, flag=None))
    panel = office.run(control_panel(panel_line, OTHER_KEY))
    reader.submit_event(card_read(CARD))
    wait_for(lambda: {"reader", "panel"} <= {event["reason"] for event in door.events("fault")})
    assert "no secure channel" in door.events("fault", reason="panel")[0]["detail"]
    assert (door.events("visit"), door.history(), panel.is_sc_active(3)) == ([], [], False)


def test_check_pairs_a_new_reader_and_names_a_silent_panel(door, office):
    reader_line, _ = office(Factors.FACE_OR_CARD)
    reader = office.run(card_reader(reader_line, OTHER_KEY, osdp.LibFlag.InstallMode))
    lines = door.run("check", "--seconds", "3", "--pair-reader").stdout.splitlines()
    assert [line[:12] for line in lines if "OSDP" in line] == ["ok   reader ", "FAIL panel  "]
    assert any(isinstance(c, commands.Keyset) for c in iter(lambda: reader.get_command(0.1), None))


@pytest.mark.parametrize(
    "text", ["", "00" * 16, "303132333435363738393a3b3c3d3e3f", "ab" * 15, "xyz"]
)
def test_a_key_that_is_short_or_public_is_refused(tmp_path, text):
    (tmp_path / "key").write_text(text)
    with pytest.raises(FacelatchError, match="32 hexadecimal"):
        read_key(tmp_path / "key")
    (tmp_path / "key").write_bytes(f"\ufeff{OTHER_KEY.hex(' ').upper()}\r\n".encode())
    assert read_key(tmp_path / "key") == OTHER_KEY
