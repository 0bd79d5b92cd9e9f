"""`facelatch people`: who is enrolled or removed, and who changed that when."""

import argparse
import json

import msgspec

from edge_runtime.command_line import printable
from export.history.trainings import add_people_argument
from export.keys import add_key_argument
from training.people import list_changes, list_people


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--changes", action="store_true", help="list the site's history instead")
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")
    add_people_argument(parser)
    add_key_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    key, people = arguments.key, arguments.people
    rows: list[tuple[object, str]]
    if arguments.changes:
        rows = [
            (event, f"{event.serial}  {event.time:%Y-%m-%d %H:%M} UTC  {event.by}  {event.text}")
            for event in list_changes(key, people)
        ]
    else:
        rows = [
            (one, f"{one.id:16}  {one.state:8}  {one.name}") for one in list_people(key, people)
        ]
    for record, line in rows:
        print(
            json.dumps(msgspec.to_builtins(record, enc_hook=str))
            if arguments.json
            else printable(line)
        )
    return 0
