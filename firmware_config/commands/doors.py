"""`facelatch doors`: each door's state, health and bundle, and the proof that all have updated."""

import argparse
import json
import time
from pathlib import Path

import msgspec
from rich.console import Console
from rich.table import Table
from rich.text import Text

from edge_runtime.bundle.archive import open_bundle
from edge_runtime.bundle.keys import key_hex
from edge_runtime.bundle.roster import folded
from edge_runtime.command_line import printable, say
from edge_runtime.errors import FacelatchError
from edge_runtime.updates.status import serial_text
from edge_runtime.updates.topics import UpdateTopics
from export.keys import add_key_argument, last_serial, load_signing_key, update_key_text
from firmware_config.fleet.address import ADDRESS_FORM, add_ca_argument, broker_settings
from firmware_config.fleet.doors import DoorReport, Fleet
from firmware_config.fleet.publishing import published_serial
from firmware_config.fleet.register import Register
from firmware_config.fleet.session import Session

_LOOK_SECONDS = 0.05


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("broker", metavar="BROKER", help=ADDRESS_FORM)
    parser.add_argument(
        "--wait", action="store_true", help="return once every door confirms the newest bundle"
    )
    parser.add_argument(
        "--timeout",
        type=float,
        default=60,
        metavar="SECONDS",
        help="how long to wait (default: %(default)s)",
    )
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
    key = load_signing_key(arguments.key)
    signer = key_hex(key.public_key())
    topics = UpdateTopics(update_key_text(key), signer)
    settings = broker_settings(arguments.broker, arguments.ca_file)
    with Session(settings) as session:
        fleet = Fleet(session, topics, Register(arguments.key, settings.address))
        if arguments.forget:
            _forget(fleet, arguments.forget)
            return 0
        published = published_serial(session, topics)
        if arguments.bundle:
            serial = open_bundle(arguments.bundle, key.public_key()).manifest.serial
        else:
            # A bundle that was signed and never flashed must not pass for confirmed.
            serial = max(published, last_serial(arguments.key))
        doors = _chosen(fleet.doors(), arguments.door)
        deadline = time.monotonic() + arguments.timeout
        can_arrive = published >= serial or arguments.bundle
        while arguments.wait and can_arrive and time.monotonic() < deadline:
            if doors and all(door.confirms(serial) for door in doors):
                break
            time.sleep(_LOOK_SECONDS)
            doors = _chosen(fleet.doors(), arguments.door)
    if not doors:
        raise FacelatchError(
            f"{session.label}: no door has reported here. Check [mqtt] in the doors' settings."
        )
    (_print_json if arguments.json else _print_table)(doors, serial, signer)
    return _verdict(doors, serial, published) if arguments.wait else 0


def _chosen(doors: list[DoorReport], names: list[str]) -> list[DoorReport]:
    chosen = []
    for name in names:
        found = [door for door in doors if folded(door.name) == folded(name)]
        chosen += found or [DoorReport(name, "unseen", None, None, proven=False)]
    return chosen or doors


def _forget(fleet: Fleet, name: str) -> None:
    doors = fleet.doors()
    found = [door for door in doors if door.name == name]
    door = (found or _chosen(doors, [name]))[0]
    if door not in doors:
        raise FacelatchError(f"{name}: no such door. Spell it as 'facelatch doors' lists it.")
    if door.presence == "online":
        raise FacelatchError(f"{name}: is online. Switch it off first.")
    fleet.forget(door.name)
    say(f"Forgot the door {door.name!r}.")


def _verdict(doors: list[DoorReport], serial: int, published: int) -> int:
    if not serial:
        raise FacelatchError("there is no update to wait for. Flash one, or name it with --bundle.")
    behind = [door.name for door in doors if not door.confirms(serial)]
    if not behind:
        say(f"Every door confirms bundle {serial_text(serial)}: {len(doors)} in all.")
        return 0
    unpublished = " It is not on the broker: flash it, or name another with --bundle."
    raise FacelatchError(
        f"bundle {serial_text(serial)} is not confirmed by {', '.join(map(repr, behind))}."
        + (unpublished if published < serial else "")
    )


def _update(door: DoorReport, serial: int, signer: str) -> str:
    status = door.bundle
    if status is None:
        return "unknown"
    if status.signer != signer:
        return f"trusts another key ({status.signer[:16]})"
    if not door.proven:
        return "unproven: check its update_key"
    if door.confirms(serial):
        return "confirmed" if status.serial >= status.roster_serial else "confirmed, on a fallback"
    if status.refusal and (status.refusal.serial or serial) >= serial:
        return f"refused: {status.refusal.reason}"
    return "behind"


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


def _print_table(doors: list[DoorReport], serial: int, signer: str) -> None:
    table = Table(box=None, pad_edge=False)
    for heading in ("door", "state", "health", "bundle", "update"):
        table.add_column(heading, overflow="fold", no_wrap=heading == "bundle")
    for door in doors:
        in_use = door.bundle.serial if door.bundle else ""
        cells = (door.name, _state(door), _health(door), in_use, _update(door, serial, signer))
        table.add_row(*(Text(printable(cell)) for cell in cells))
    console = Console()
    # Into a pipe, each door keeps to one line.
    (console if console.is_terminal else Console(width=10_000)).print(table)


def _print_json(doors: list[DoorReport], serial: int, signer: str) -> None:
    for door in doors:
        facts = {"confirmed": door.confirms(serial), "update": _update(door, serial, signer)}
        print(json.dumps(msgspec.to_builtins(door) | facts))
