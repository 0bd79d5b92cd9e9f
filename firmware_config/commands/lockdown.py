"""`facelatch lockdown`: shut every door to everybody, or lift that."""

import argparse

from edge_runtime.command_line import say
from export.history.amending import set_lockdown
from export.history.trainings import add_bundle_argument
from export.keys import add_key_argument
from firmware_config.commands.doors import add_timeout_argument, show
from firmware_config.fleet.address import ADDRESS_FORM, add_ca_argument, broker_settings
from firmware_config.fleet.doors import survey
from firmware_config.fleet.publishing import lock_down


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "broker", nargs="?", metavar="BROKER", help=f"flash and wait there: {ADDRESS_FORM}"
    )
    parser.add_argument("--lift", action="store_true", help="end the lockdown")
    add_timeout_argument(parser)
    add_bundle_argument(parser)
    add_key_argument(parser)
    add_ca_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    key, on = arguments.key, not arguments.lift
    if arguments.broker is None:
        for line in set_lockdown(key, on, bundle=arguments.bundle).lines:
            say(line)
        say("The doors know nothing of it until you run 'facelatch flash'.")
        return 0
    broker = broker_settings(arguments.broker, arguments.ca_file, key)
    published = lock_down(key, broker, on, bundle=arguments.bundle)
    for line in published.lines:
        say(line)
    show(survey(key, broker, arguments.timeout), broker.label)
    return 0
