"""`facelatch doors`: each door's state, health and bundle, and the proof that all have updated."""

import argparse
import json
from pathlib import Path

import msgspec
from rich.console import Console
from rich.table import Table
from rich.text import Text

from edge_runtime.command_line import printable, say
from edge_runtime.errors import FacelatchError
from export.keys import add_key_argument
from firmware_config.fleet.address import ADDRESS_FORM, add_ca_argument, broker_settings
from firmware_config.fleet.doors import DoorReport, Fleet, Survey, survey
from firmware_config.fleet.session import Session


def add_timeout_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--timeout",
        type=float,
        default=60,
        metavar="SECONDS",
        help="how long to wait (default: %(default)s)",
    )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("broker", metavar="BROKER", help=ADDRESS_FORM)
    parser.add_argument(
        "--wait", action="store_true", help="return once every door confirms the newest bundle"
    )
    add_timeout_argument(parser)
    parser.add_argument(
        "--bundle", type=Path, help="the bundle to wait for (default: the key's newest)"
    )
    parser.add_argument(
        "--door", action="append", default=[], metavar="NAME", help="only this door; repeatable"
    )
    parser.add_argument("--forget", metavar="NAME", help="drop a door that has been taken down")
    parser.add_argument("--json", action="store_true", help="print one JSON object a door")
    add_key_argument(parser)
    add_ca_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    broker = broker_settings(arguments.broker, arguments.ca_file, arguments.key)
    if arguments.forget:
        with Session(broker) as session:
            say(f"Forgot the door {Fleet(session, arguments.key).forget(arguments.forget)!r}.")
        return 0
    wait = arguments.timeout if arguments.wait else 0
    found = survey(arguments.key, broker, wait, arguments.bundle, arguments.door)
    show(found, broker.label, as_json=arguments.json, must_confirm=arguments.wait)
    return 0


def show(found: Survey, broker: str, *, as_json: bool = False, must_confirm: bool = True) -> None:
    if found.doors:
        (_print_json if as_json else _print_table)(found)
    for note in found.notes:
        say(note)
    counted, serial = sum(door.counted for door in found.doors), found.version.serial
    if not found.doors or (must_confirm and not counted):
        raise FacelatchError(
            f"{broker}: no door of this key has reported here. Check --key, and [mqtt] and "
            "update_key in the doors' settings."
        )
    if not must_confirm:
        return
    if not serial:
        raise FacelatchError("there is no update to wait for. Flash one, or name it with --bundle.")
    if not found.confirmed:
        behind = ", ".join(repr(door.label) for door in found.unconfirmed)
        unpublished = (
            " It is not on the broker: flash it (after a restore, train first), "
            "or name another with --bundle."
        )
        raise FacelatchError(
            f"bundle {serial} is not confirmed by {behind}."
            + (unpublished if found.published != found.version else "")
        )
    whose = "door" if counted == len(found.doors) else "counted door"
    say(f"Every {whose} confirms bundle {serial}: {counted} in all.")


def _state(door: DoorReport) -> str:
    health = door.health
    if door.presence != "online" or health is None:
        return door.presence
    flags = {"unlocked": health.unlocked, "open": health.open, "paused": health.paused}
    return ", ".join(["online", *(word for word, is_set in flags.items() if is_set)])


def _health(door: DoorReport) -> str:
    health = door.health
    if health is None:
        return ""
    if door.presence != "online":
        return f"last heard {health.time}"
    faults = [f"{part}: {cause}" for part, cause in health.faults.items()]
    faults += [f"alarm: {health.alarm}"] if health.alarm else []
    faults += [] if health.clock_trusted or "clock" in health.faults else ["clock not trusted"]
    heat = "" if health.temperature_c is None else f", {health.temperature_c:.0f} C"
    return "; ".join(faults) or f"ok, {health.fps:.0f} fps, {health.memory_mib:.0f} MiB{heat}"


def _print_table(found: Survey) -> None:
    table = Table(box=None, pad_edge=False)
    for heading in ("door", "state", "health", "bundle", "update"):
        table.add_column(heading, overflow="fold", no_wrap=heading == "bundle")
    for door in found.doors:
        in_use = door.bundle.serial if door.bundle else ""
        update = found.update(door) + ", not counted" * (not door.counted)
        cells = (door.label, _state(door), _health(door), in_use, update)
        table.add_row(*(Text(printable(cell)) for cell in cells))
    console = Console()
    # Into a pipe, each door keeps to one line.
    (console if console.is_terminal else Console(width=10_000)).print(table)


def _print_json(found: Survey) -> None:
    for door in found.doors:
        facts = {"confirmed": door.confirms(found.version), "update": found.update(door)}
        print(json.dumps(msgspec.to_builtins(door) | facts))
