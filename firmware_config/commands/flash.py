"""`facelatch flash`: send a bundle to a card, to one door over SSH, or to a site's broker."""

import argparse
import re
from pathlib import Path

from edge_runtime.bundle.archive import Bundle, open_bundle
from edge_runtime.bundle.keys import key_hex
from edge_runtime.bundle.roster import EVERY_DOOR
from edge_runtime.command_line import say
from edge_runtime.errors import FacelatchError
from edge_runtime.updates.status import serial_text
from edge_runtime.updates.topics import UpdateTopics
from export.keys import add_key_argument, load_signing_key, update_key_text
from firmware_config.flashing.card import flash_card
from firmware_config.flashing.checks import require_acceptable, require_signer
from firmware_config.flashing.ssh import flash_ssh
from firmware_config.fleet.address import ADDRESS_FORM, SCHEMES, add_ca_argument, broker_settings
from firmware_config.fleet.doors import Fleet
from firmware_config.fleet.publishing import publish
from firmware_config.fleet.register import Register
from firmware_config.fleet.session import Session

_TARGETS = f"a card's boot partition, USER@HOST for SSH, or a broker as {ADDRESS_FORM}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bundle", type=Path, metavar="BUNDLE")
    parser.add_argument("target", metavar="TARGET", help=_TARGETS)
    add_key_argument(parser)
    add_ca_argument(parser)
    parser.add_argument(
        "--ssh-option",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="passed to ssh as -o, such as IdentityFile=FILE",
    )


def run(arguments: argparse.Namespace) -> int:
    path, target = arguments.bundle, arguments.target
    bundle = open_bundle(path)
    serial = serial_text(bundle.manifest.serial)
    if target.startswith(SCHEMES):
        _flash_broker(arguments, bundle)
    elif target and Path(target).is_dir():
        flash_card(path, bundle, Path(target))
        say(f"Bundle {serial} is on the card. The door takes it when it next starts.")
    elif re.fullmatch(r"ssh://\S+|[^\s/\\@]+@[^\s/\\]+", target):
        flash_ssh(path, bundle, target, arguments.ssh_option)
        say(f"{target} now runs bundle {serial}.")
    else:
        raise FacelatchError(f"{target}: is not a folder or an address. Name {_TARGETS}.")
    return 0


def _flash_broker(arguments: argparse.Namespace, bundle: Bundle) -> None:
    path, manifest = arguments.bundle, bundle.manifest
    key = load_signing_key(arguments.key)
    if key_hex(key.public_key()) != manifest.signer:
        raise FacelatchError(
            f"{path}: is not signed with {arguments.key}. Name its key with --key, or train again."
        )
    topics = UpdateTopics(update_key_text(key), manifest.signer)
    settings = broker_settings(arguments.target, arguments.ca_file)
    register = Register(arguments.key, settings.address)
    with Session(settings) as session:
        doors = Fleet(session, topics, register).doors()
        statuses = {door.name: door.bundle for door in doors if door.bundle}
        signers = {status.signer for status in statuses.values()}
        if signers and manifest.signer not in signers:
            require_signer(path, manifest, min(signers))
        sent = publish(session, topics, path, bundle)
    rules = manifest.recipe.rules
    register.expect({d for p in (rules.permits if rules else ()) for d in p.doors} - {EVERY_DOOR})
    say(f"Published bundle {serial_text(manifest.serial)}: {sent / 1000:,.0f} kB sent.")
    # One door that will refuse must not keep a removal from the others.
    for name, status in statuses.items():
        try:
            require_acceptable(path, manifest, status)
        except FacelatchError as error:
            say(f"The door {name!r} will not take it: {error}")
    say("To see every door confirm it, run 'facelatch doors' with --wait.")
