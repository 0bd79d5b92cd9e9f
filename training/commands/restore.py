"""`facelatch restore`: let a removed person be enrolled again."""

import argparse

from edge_runtime.command_line import say
from export.history.trainings import add_people_argument
from export.keys import add_key_argument
from training.people import restore


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="a name or an ID")
    add_people_argument(parser)
    add_key_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    for line in restore(arguments.name, arguments.key, people=arguments.people):
        say(line)
    say("The doors let this person in once you train and flash.")
    return 0
