import signal
import subprocess
import sys
import threading
from contextlib import closing

import pytest

from edge_runtime.log import spool
from edge_runtime.log.journal import Journal
from edge_runtime.log.review import erase, read_events, subject_named, verify
from edge_runtime.settings.outputs import LogSettings
from tests.brokers import wait_for

# The card never finishes a commit, and the process is killed as the relay moves.
KILLED = """
import json, os, pathlib, signal, sys, threading, time
from datetime import UTC, datetime
from edge_runtime.door.remote import Remote
from edge_runtime.log import database, journal
from edge_runtime.settings.outputs import LogSettings

database.Database.store = lambda *_: threading.Event().wait()
journal.AHEAD_SECONDS = 30
folder = pathlib.Path(sys.argv[1])
log = journal.Journal(folder, "front", LogSettings(), (), lambda: True)
relay = lambda: os.kill(os.getpid(), signal.SIGKILL)
log.record("door", "closed")
if sys.argv[2] == "visit":
    log.record_ahead("visit", "recognized", decision="granted", person="Ana")
    relay()
remote = Remote(folder, log.record, log.faults, lambda: datetime.now(UTC), relay, log.record_ahead)
remote.on_command(json.dumps({"command": "unlock", "time": time.time()}).encode(), False)
"""


def open_journal(folder):
    return closing(Journal(folder, "front", LogSettings(), (), lambda: True))


def kill_at(folder, kind):
    assert (
        subprocess.run([sys.executable, "-c", KILLED, folder, kind]).returncode == -signal.SIGKILL
    )


@pytest.mark.parametrize("kind", ["visit", "unlock"])
def test_an_entry_is_in_the_log_after_a_kill_as_the_relay_moves(tmp_path, kind):
    kill_at(tmp_path, kind)
    assert [event["type"] for event in read_events(tmp_path)] == ["door", kind]
    with open_journal(tmp_path) as journal:
        journal.record("started", "ready")
    events = [(event["seq"], event["type"]) for event in read_events(tmp_path)]
    assert events == [(1, "door"), (2, kind), (3, "started")]
    assert verify(tmp_path).problems == []


def test_an_erasure_reaches_what_a_kill_left_behind(tmp_path):
    kill_at(tmp_path, "visit")
    assert erase(tmp_path, subject_named(tmp_path, "Ana")) == 1
    with open_journal(tmp_path):
        pass
    assert [event.get("erased") for event in read_events(tmp_path)] == [None, True]


def test_a_stalled_card_does_not_hold_the_relay(tmp_path, monkeypatch):
    card = threading.Event()
    monkeypatch.setattr(spool, "write_spool", lambda *_: card.wait())
    with open_journal(tmp_path) as journal:
        entry = threading.Thread(target=journal.record_ahead, args=("unlock", "remote"))
        entry.start()
        entry.join(10)
        held = entry.is_alive()
        card.set()
    assert not held


def test_nothing_stays_in_the_spool_once_the_log_has_it(tmp_path):
    with open_journal(tmp_path) as journal:
        with journal._disk:
            journal.record_ahead("visit", "recognized", person="Ana")
            wait_for(lambda: spool.read_spool(tmp_path, 0))
        wait_for(lambda: not spool.read_spool(tmp_path, 0))
