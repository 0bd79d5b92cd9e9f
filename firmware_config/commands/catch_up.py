"""`facelatch catch-up`: take in what another desktop has signed."""

import argparse
from pathlib import Path

from edge_runtime.bundle.archive import open_bundle
from edge_runtime.command_line import say
from export.history.amending import catch_up
from export.history.trainings import add_bundle_argument
from export.keys import add_key_argument, load_signing_key
from firmware_config.flashing.ssh import add_ssh_argument, fetch_ssh, is_ssh
from firmware_config.fleet.address import ADDRESS_FORM, SCHEMES, add_ca_argument, broker_settings
from firmware_config.fleet.publishing import catch_up_from_broker


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source",
        metavar="SOURCE",
        help=f"the newest bundle's file, a door as USER@HOST, or a broker as {ADDRESS_FORM}",
    )
    add_bundle_argument(parser)
    add_key_argument(parser)
    add_ca_argument(parser)
    add_ssh_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    source, key, bundle = arguments.source, arguments.key, arguments.bundle
    public_key = load_signing_key(key).public_key()
    if source.startswith(SCHEMES):
        amended = catch_up_from_broker(key, broker_settings(source, arguments.ca_file, key), bundle)
    elif is_ssh(source) and not Path(source).exists():
        with fetch_ssh(source, public_key, arguments.ssh_option) as theirs:
            amended = catch_up(key, theirs, bundle=bundle)
    else:
        amended = catch_up(key, open_bundle(Path(source), public_key), bundle=bundle)
    for line in amended.lines if amended else ["It has nothing that this desktop lacks."]:
        say(line)
    return 0
