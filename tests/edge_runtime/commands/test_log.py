import csv
import io
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import unicodedata
from contextlib import closing
from pathlib import Path

import msgspec
import pytest

from edge_runtime.cli import main
from edge_runtime.log.journal import Journal, load_progress
from edge_runtime.outputs.topics import Health
from edge_runtime.settings.outputs import LogSettings

NAMES = ["Zoë", "Иван", "王芳", "O'Neil", "=1+1", "+#<b>", "a;@b", "two\nlines", "\x1b[2J\u202e"]


@pytest.fixture
def folder(tmp_path):
    with closing(Journal(tmp_path, "front", LogSettings(), (), lambda: True)) as journal:
        for name in NAMES:
            journal.record("visit", "recognized", decision="granted", person=name)
        journal.record("visit", "unknown", decision="denied", person=None)
        journal.record("alarm", "forced")
    return tmp_path


@pytest.fixture
def log(folder, capsys):
    def run(*words):
        status = main(["log", "--state-dir", str(folder), *words])
        return status, *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("words", "seqs"),
    [
        (["--person", unicodedata.normalize("NFD", "zoë")], [1]),
        (["--decision", "denied"], [10]),
        (["--type", "visit", "--last", "2"], [9, 10]),
        (["--reason", "forced", "--since", "2020-01-01T08:30"], [11]),
        (["--until", "2020-01-01"], []),
    ],
)
def test_filters(log, words, seqs):
    out = log("--format", "json", *words)[1]
    assert [json.loads(line)["seq"] for line in out.splitlines()] == seqs


def test_an_ambiguous_date_is_refused(log):
    status, _, error = log("--since", "01/02/2027")
    assert (status, "2027-01-31" in error) == (1, True)


def test_names_stay_text(log):
    lines = log("--format", "json")[1].splitlines()
    assert [json.loads(line).get("person") for line in lines[: len(NAMES)]] == NAMES
    table = log()[1]
    assert len(table.splitlines()) == len(NAMES) + 2
    assert "\x1b" not in table and "\u202e" not in table and "王芳" in table
    sheet = log("--format", "csv")[1]
    people = [row["person"] for row in csv.DictReader(io.StringIO(sheet))]
    assert people[:6] == [*NAMES[:4], "'=1+1", "'+#<b>"]
    for separator in ",;":
        cells = [
            cell for row in csv.reader(io.StringIO(sheet), delimiter=separator) for cell in row
        ]
        assert not any(cell.startswith(tuple("=+-@")) for cell in cells)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("UPDATE events SET body = replace(body, 'denied', 'granted')", "Event 10 is damaged"),
        ("DELETE FROM events WHERE seq = 5", "Event 5 is missing"),
        ("DELETE FROM events WHERE seq < 3", "Events 1 to 2 are missing"),
        ("DELETE FROM events WHERE seq > 9", "Events 10 to 11 are missing"),
    ],
)
def test_verify_finds_each_change(folder, log, change, message):
    assert log("--verify")[:2] == (0, "11 events are intact.\n")
    with closing(sqlite3.connect(folder / "events.sqlite")) as sql, sql:
        sql.execute(change)
    status, out, _ = log("--verify")
    assert (status, message in out) == (1, True)


def test_a_ruined_log_gets_one_line_and_is_not_touched(folder, log):
    (folder / "events.sqlite").write_bytes(b"ruined" * 999)
    status, _, error = log()
    assert (status, len(error.splitlines())) == (1, 1)
    assert (folder / "events.sqlite").read_bytes() == b"ruined" * 999


def test_erasing_leaves_no_trace_while_the_door_runs(folder, log):
    shutil.copy(folder / "events.sqlite", folder / "events.damaged")
    with closing(Journal(folder, "front", LogSettings(), (), lambda: True)) as journal:
        assert "from 1 events" in log("--erase", "o'neil")[2]
        journal.record("door", "opened")
    assert not any(b"Neil" in file.read_bytes() for file in folder.iterdir())
    assert log("--verify")[:2] == (0, "12 events are intact.\n")
    assert "Иван" in log()[1]


def test_erasing_nobody_fails(log):
    status, _, error = log("--erase", "Zoe")
    assert (status, "no event names Zoe" in error) == (1, True)


def test_a_kept_health_message_exposes_a_log_that_was_begun_anew(folder, log):
    health = Health("front", 1, chain=load_progress(folder).heads)
    (kept := folder / "health").write_bytes(msgspec.json.encode(health))
    assert log("--verify", "--health", str(kept))[0] == 0
    for name in "events.sqlite", "progress.json":
        (folder / name).unlink()
    Journal(folder, "front", LogSettings(), (), lambda: True).close()
    assert (log("--verify")[0], log("--verify", "--health", str(kept))[0]) == (0, 1)


def test_a_closed_pipe_and_a_full_disk_print_no_traceback(folder):
    script = "import sys; from edge_runtime.cli import main; sys.exit(main())"
    command = [sys.executable, "-c", script, "log", "--state-dir", folder, "--format", "csv"]
    read, write = os.pipe()
    os.close(read)
    closed = subprocess.run(command, stdout=write, stderr=subprocess.PIPE)
    os.close(write)
    assert (closed.returncode, closed.stderr) == (141, b"")
    with Path("/dev/full").open("wb") as device:
        full = subprocess.run(command, stdout=device, stderr=subprocess.PIPE)
    assert (full.returncode, len(full.stderr.splitlines())) == (1, 1)


def test_the_log_of_version_0_1_opens_and_takes_more_events(tmp_path, capsys):
    copy = shutil.copytree(Path(__file__).with_name("log-0.1"), tmp_path / "copy")
    with closing(Journal(copy, "front", LogSettings(), (), lambda: False)) as journal:
        journal.record("started", "ready")
    assert main(["log", "--state-dir", str(copy), "--format", "json"]) == 0
    events = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [event["seq"] for event in events] == [1, 2, 3, 4, 5]
    assert (events[1]["person"], events[1]["decision"]) == ("Zoë", "granted")
    assert main(["log", "--state-dir", str(copy), "--verify"]) == 0
