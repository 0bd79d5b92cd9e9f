"""`facelatch pin`: put the hash of a person's PIN into the roster."""

import argparse
import sys
from getpass import getpass
from pathlib import Path

from edge_runtime.command_line import say
from edge_runtime.errors import FacelatchError
from export.history.trainings import trainings
from export.keys import add_key_argument, site_lock
from training.roster.editing import set_person


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME")
    parser.add_argument(
        "--people", type=Path, metavar="PEOPLE", help="default: the folder that the key has trained"
    )
    parser.add_argument("--clear", action="store_true", help="take the PIN away")
    add_key_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    trained = {one.folder for one in trainings(arguments.key).values() if one.folder}
    folders = {arguments.people} if arguments.people else trained
    if len(folders) != 1:
        raise FacelatchError("Name the people's folder with --people.")
    pin = "" if arguments.clear else _ask()
    with site_lock(arguments.key):
        person = set_person(folders.pop(), arguments.name, pin=pin)
    say(f"{'Set' if pin else 'Cleared'} the PIN of {person.name!r}. Train and flash to apply it.")
    return 0


def _ask() -> str:
    """Never an argument, which the shell's history and the list of processes would show."""
    if sys.stdin.isatty():
        try:
            pin, again = getpass("New PIN: "), getpass("Again: ")
        except EOFError:
            pin = again = ""
        if pin != again:
            raise FacelatchError("The two PINs differ, so nothing was changed. Try again.")
    else:
        pin = sys.stdin.readline(100)
    if not pin.strip():
        raise FacelatchError("No PIN was given. Type 4 to 12 digits, or use --clear.")
    return pin
