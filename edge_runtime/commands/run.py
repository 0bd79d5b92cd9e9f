"""`facelatch-edge run`: the door itself."""

import argparse
import signal
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from edge_runtime.command_line import say
from edge_runtime.door.controller import Door
from edge_runtime.door.pins import Pins
from edge_runtime.door.state import DoorState
from edge_runtime.host import memory, system
from edge_runtime.host.clock import Clock, time_source
from edge_runtime.log.journal import Journal
from edge_runtime.settings.file import add_config_argument, load_settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    memory.keep_heap_small()
    settings = load_settings(arguments.config)
    signals: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda received, _frame: signals.append(received))
    folder = Path(settings.state_dir)
    with system.claim_state(folder), ExitStack() as stack:
        # First of all: a pin keeps its level when a process is killed, perhaps while unlocked.
        pins = Pins(settings.door) if settings.door else None
        if pins:
            stack.callback(pins.close)
        clock = Clock(partial(time_source, settings.clock), folder)
        clock.poll()
        outputs = [name for name in ("mqtt", "serial") if getattr(settings, name)]
        journal = Journal(folder, settings.name, settings.log, outputs, clock.trusted)
        stack.callback(journal.close)
        door = None
        if pins and settings.door:
            door = Door(pins, DoorState(settings.door, journal.record_ahead))
            stack.callback(door.close)
        # Only now, because OpenCV and ONNX Runtime take seconds to import on a Pi.
        from edge_runtime.service.loop import Service

        Service(settings, journal, clock, door).run(lambda: bool(signals))
    if journal.undelivered:
        say(f"{journal.undelivered} events are not delivered yet. They go out at the next start.")
    return 0
