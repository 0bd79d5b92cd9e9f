"""`facelatch log`: the events of all the site's doors, in one list."""

import argparse
from itertools import islice

from edge_runtime.bundle.roster import folded
from edge_runtime.command_line import say
from edge_runtime.errors import FacelatchError
from edge_runtime.log import text
from export.keys import add_key_argument, load_signing_key
from firmware_config.fleet.address import ADDRESS_FORM, add_ca_argument, broker_settings
from firmware_config.log.collector import Collector
from firmware_config.log.site_log import SiteLog


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "broker", metavar="BROKER", nargs="?", help=f"first collect through {ADDRESS_FORM}"
    )
    parser.add_argument("--door", metavar="NAME")
    parser.add_argument(
        "--keep-days",
        type=int,
        metavar="N",
        help="keep events this long from now on (at first: 90)",
    )
    text.add_filter_arguments(parser)
    add_key_argument(parser)
    add_ca_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    wanted = text.filter_from(arguments)
    if arguments.verify:
        text.require_no_filter(arguments, "--verify")
    load_signing_key(arguments.key)
    log = SiteLog(arguments.key)
    if arguments.keep_days is not None:
        log.keep(arguments.keep_days)
    if arguments.broker:
        broker = broker_settings(arguments.broker, arguments.ca_file, arguments.key)
        with Collector(arguments.key, broker) as collector:
            for door in collector.catch_up():
                say(f"{door}: did not answer, so its newest events may be missing.")
    if not (doors := log.doors()):
        raise FacelatchError(
            f"{log.path}: no door has been heard yet. Name the broker, and check that each door's "
            "settings have an update_key."
        )
    if arguments.door and folded(arguments.door) not in map(folded, doors):
        raise FacelatchError(f"--door {arguments.door}: no such door. Name {' or '.join(doors)}.")
    if arguments.verify:
        print(verification := log.verify(thorough=True))
        return 1 if verification.problems else 0
    events = log.events(wanted, newest_first=arguments.last is not None)
    if arguments.last is not None:
        events = reversed(list(islice(events, arguments.last)))
    text.print_events(events, arguments.format, with_door=True)
    return 0
