"""`facelatch-edge log`: filter, verify, export and erase."""

import argparse
import csv
import io
import sys
import unicodedata
from collections import deque
from collections.abc import Iterable
from datetime import date, datetime, time
from pathlib import Path
from typing import get_args

from edge_runtime.command_line import printable, say
from edge_runtime.errors import FacelatchError
from edge_runtime.log.events import Event, EventType, encode
from edge_runtime.log.review import erase, read_events, same_name, verify
from edge_runtime.settings.file import add_config_argument, load_settings

_COLUMNS = (
    "seq", "time", "door", "type", "decision", "person", "reason", "bundle_serial", "clock_trusted"
)  # fmt: skip


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_argument(parser)
    add = parser.add_argument
    add("--state-dir", type=Path, metavar="DIR", help="read a copied log; needs no settings")
    add("--since", metavar="WHEN", help="2027-01-31 or 2027-01-31T08:30, in local time")
    add("--until", metavar="WHEN", help="the same; a date includes that day")
    add("--person", metavar="NAME")
    add("--type", choices=get_args(EventType))
    add("--decision", choices=("granted", "denied"))
    add("--reason")
    add("--last", type=int, metavar="N", help="only the newest N that match")
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--format", choices=_WRITERS, default="table")
    action.add_argument("--verify", action="store_true", help="find altered and missing events")
    action.add_argument("--erase", metavar="NAME", help="take this name out of every event")


def run(arguments: argparse.Namespace) -> int:
    folder = arguments.state_dir or Path(load_settings(arguments.config).state_dir)
    if arguments.verify or arguments.erase is not None:
        for name in ("since", "until", "person", "type", "decision", "reason", "last"):
            if getattr(arguments, name) is not None:
                raise FacelatchError(
                    f"--verify and --erase cover the whole log. Leave out --{name}."
                )
    if arguments.verify:
        verification = verify(folder)
        print(
            *verification.notes,
            *verification.problems,
            f"{verification.intact} events are intact.",
            sep="\n",
        )
        return 1 if verification.problems else 0
    if arguments.erase is not None:
        if count := erase(folder, arguments.erase):
            say(f"Erased {arguments.erase} from {count} events.")
        else:
            say(f"No event names {arguments.erase}. Check the spelling against the log.")
        return 0
    _WRITERS[arguments.format](_selected(read_events(folder), arguments))
    return 0


def _selected(events: Iterable[Event], arguments: argparse.Namespace) -> Iterable[Event]:
    since = _moment("--since", arguments.since, time.min)
    until = _moment("--until", arguments.until, time.max)
    wanted = {key: getattr(arguments, key) for key in ("type", "decision", "reason")}
    matching = (
        event
        for event in events
        if all(value in (None, event.get(key)) for key, value in wanted.items())
        and (arguments.person is None or same_name(event.get("person"), arguments.person))
        and (since is None or datetime.fromisoformat(event["time"]) >= since)
        and (until is None or datetime.fromisoformat(event["time"]) <= until)
    )
    if arguments.last is None:
        return matching
    if not 0 <= arguments.last <= sys.maxsize:
        raise FacelatchError(f"--last {arguments.last}: not a count. Give one such as 20.")
    return deque(matching, arguments.last)


def _moment(option: str, text: str | None, time_of_bare_date: time) -> datetime | None:
    if text is None:
        return None
    try:
        if len(text) <= len("2027-01-31"):
            return datetime.combine(date.fromisoformat(text), time_of_bare_date).astimezone()
        return datetime.fromisoformat(text).astimezone()
    except (ValueError, OverflowError):
        raise FacelatchError(
            f"{option} {text}: not a date. Write it as 2027-01-31 or 2027-01-31T08:30."
        ) from None


def _details(event: Event) -> str:
    return " ".join(f"{key}={value}" for key, value in event.items() if key not in _COLUMNS)


def _write_table(events: Iterable[Event]) -> None:
    for event in events:
        local = datetime.fromisoformat(event["time"]).astimezone()
        doubt = " " if event["clock_trusted"] else "?"
        what = event.get("decision", event["type"])
        line = (
            f"{event['seq']:>6}  {local:%Y-%m-%d %H:%M:%S}{doubt} {what:<9} {event['reason']:<16}"
        )
        print(
            printable(" ".join(filter(None, [line, event.get("person"), _details(event)]))).rstrip()
        )


def _write_json(events: Iterable[Event]) -> None:
    for event in events:
        print(encode(event).decode())


def _write_csv(events: Iterable[Event]) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Excel needs the byte-order mark to read the names as UTF-8.
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    sys.stdout.write("\ufeff")
    writer = csv.writer(sys.stdout)
    writer.writerow([*_COLUMNS, "details"])
    for event in events:
        writer.writerow([*(_cell(event.get(key)) for key in _COLUMNS), _cell(_details(event))])


def _cell(value: object) -> str:
    """An apostrophe goes before whatever a spreadsheet could take for the start of a formula."""
    # In many countries a spreadsheet starts a new cell at each semicolon.
    pieces = printable("" if value is None else value).split(";")
    return ";".join(
        f"'{piece}"
        if unicodedata.normalize("NFKC", piece).lstrip(' "').startswith(("=", "+", "-", "@"))
        else piece
        for piece in pieces
    )


_WRITERS = {"table": _write_table, "json": _write_json, "csv": _write_csv}
