"""`facelatch-edge check`: test each part of an installed door, and say what to mend."""

import argparse
import signal
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from edge_runtime.bundle.keys import load_public_key
from edge_runtime.checks import capacity, view, wiring
from edge_runtime.checks.doorway import check_doorway, doorway_to_check
from edge_runtime.checks.finding import Finding
from edge_runtime.checks.readers import check_panel, check_readers
from edge_runtime.command_line import printable, say
from edge_runtime.errors import FacelatchError
from edge_runtime.host.system import claim_state
from edge_runtime.host.tuning import door_networks
from edge_runtime.pipeline.parts import Parts
from edge_runtime.readers.fitted import Readers
from edge_runtime.service.loop import tested_parts
from edge_runtime.settings.file import add_config_argument, load_settings
from edge_runtime.settings.model import Settings
from edge_runtime.updates.store import Active, peek

_LONGEST_WATCH_SECONDS = 300


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_argument(parser)
    add = parser.add_argument
    add("--seconds", type=float, default=5, help="how long to watch (default: %(default)s)")
    add("--snapshot", type=Path, metavar="FILE", help="save an annotated .jpg or .png")
    add("--new-doorway", action="store_true", help="forget the doorway, and learn it again")
    add("--pair-reader", action="store_true", help="give the key to a new OSDP reader")
    add("--pulse", action="store_true", help="unlock the door for up to a second")


def run(arguments: argparse.Namespace) -> int:
    if not 0 < arguments.seconds <= _LONGEST_WATCH_SECONDS:
        raise FacelatchError(
            f"--seconds: give a number above 0 and at most {_LONGEST_WATCH_SECONDS}."
        )
    if arguments.snapshot and arguments.snapshot.suffix.lower() not in {".jpg", ".jpeg", ".png"}:
        raise FacelatchError(f"{arguments.snapshot}: not a picture's name. End it in .jpg or .png.")
    settings = load_settings(arguments.config)
    # So that a dropped SSH session cannot end the process in the middle of a pulse.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    report = _Report()
    with claim_state(Path(settings.state_dir)):
        report.add("relay", wiring.check_relay(settings, pulse=arguments.pulse))
        active = _check_bundle(settings, report)
        with _trying_readers(settings, active, arguments.pair_reader, report):
            _check_view(settings, active, arguments, report)
        report.add("broker", wiring.check_broker(settings))
        report.add("serial", wiring.check_serial(settings))
        report.add("clock", wiring.check_clock(settings, active.roster if active else None))
        report.add("log", capacity.check_log(settings))
    return 1 if report.failed else 0


class _Report:
    """Prints each finding as it comes. One part's failure does not stop the others' tests."""

    def __init__(self) -> None:
        self.failed = False

    def add(self, part: str, findings: Iterable[Finding]) -> None:
        for status, text in _or_failure(findings):
            self.failed |= status == "FAIL"
            print(f"{status:<5}{part:<9}{printable(text)}", flush=True)


def _or_failure(findings: Iterable[Finding]) -> Iterator[Finding]:
    try:
        yield from findings
    except FacelatchError as error:
        yield Finding("FAIL", str(error))


def _check_bundle(settings: Settings, report: _Report) -> Active[Parts] | None:
    try:
        key = load_public_key(Path(settings.trusted_key))
        bundle, roster = peek(Path(settings.state_dir), Path(settings.bundle), key)
        report.add("memory", capacity.check_memory(settings, bundle))
        networks = door_networks(settings)
        active = Active(bundle, tested_parts(bundle, networks), roster)
    except FacelatchError as error:
        report.add("bundle", [Finding("FAIL", str(error))])
        return None
    report.add("bundle", capacity.check_bundle(settings, active))
    report.add("networks", capacity.check_networks(settings, bundle))
    return active


@contextmanager
def _trying_readers(
    settings: Settings, active: Active[Parts] | None, pair: bool, report: _Report
) -> Iterator[None]:
    """They run while the camera is watched, so that the installer can show them a card."""
    access, readers = active.roster.access(settings.name) if active else None, None
    try:
        readers = Readers(
            settings, lambda: access.card_format if access else 26, lambda *_, **__: None, pair
        )
    except FacelatchError as error:
        report.add("reader", [Finding("FAIL", str(error))])
    if readers and readers.readers:
        say("Show each reader a card, or type a PIN and #.")
    yield
    if readers:
        report.add("reader", check_readers(readers, access))
        report.add("panel", check_panel(readers))
        readers.close()


def _check_view(
    settings: Settings, active: Active[Parts] | None, arguments: argparse.Namespace, report: _Report
) -> None:
    try:
        doorway = doorway_to_check(settings, anew=arguments.new_doorway)
        must_learn = settings.recognition.liveness and not doorway.known
        first = "Keep out of view for two seconds. Then stand" if must_learn else "Stand"
        say(f"{first} at the door and face the camera. This takes {arguments.seconds:g} seconds.")
        seen = view.watch(settings, active, arguments.seconds, doorway)
    except FacelatchError as error:
        report.add("camera", [Finding("FAIL", str(error))])
        return
    report.add("camera", view.check_camera(seen))
    if active:
        report.add("face", view.check_face(settings, seen))
        faces = [each.face for each in seen.faces[-1:]]
        report.add("doorway", check_doorway(settings, doorway, seen.image, faces))
        report.add("speed", view.check_speed(seen))
    if arguments.snapshot:
        report.add("snapshot", view.save_snapshot(seen, arguments.snapshot, doorway))
