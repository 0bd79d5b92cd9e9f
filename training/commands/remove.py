"""`facelatch remove`: sign a new bundle without one person, at once."""

import argparse
from pathlib import Path

from edge_runtime.command_line import say
from export.history.trainings import add_bundle_argument, add_people_argument
from export.keys import add_key_argument, site_lock
from training.people import remove


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="a name or an ID")
    parser.add_argument(
        "--keep",
        action="append",
        default=[],
        metavar="NAME",
        help="a twin or look-alike who stays, though the leaver may enter as them; repeatable",
    )
    parser.add_argument(
        "-o", "--output", type=Path, metavar="BUNDLE", help="default: in the bundle's place"
    )
    add_bundle_argument(parser)
    add_people_argument(parser)
    add_key_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    with site_lock(arguments.key, say):
        amended = remove(
            arguments.name,
            arguments.key,
            people=arguments.people,
            bundle=arguments.bundle,
            output=arguments.output,
            keep=arguments.keep,
        )
    for line in amended.lines:
        say(line)
    say("The doors still let this person in until you run 'facelatch flash'.")
    return 0
