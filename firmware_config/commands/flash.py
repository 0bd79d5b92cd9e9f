"""`facelatch flash`: send a bundle to a card, to one door over SSH, or to a site's broker."""

import argparse
from pathlib import Path

from edge_runtime.bundle.archive import open_bundle
from edge_runtime.command_line import say
from edge_runtime.errors import FacelatchError
from export.history.store import require_current
from export.keys import add_key_argument
from firmware_config.flashing.card import flash_card
from firmware_config.flashing.checks import changes_since
from firmware_config.flashing.ssh import add_ssh_argument, flash_ssh, is_ssh
from firmware_config.fleet.address import ADDRESS_FORM, SCHEMES, add_ca_argument, broker_settings
from firmware_config.fleet.doors import unknown_doors
from firmware_config.fleet.publishing import publish
from firmware_config.fleet.register import Register

_TARGETS = f"a card's boot partition, USER@HOST for SSH, or a broker as {ADDRESS_FORM}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bundle", type=Path, metavar="BUNDLE")
    parser.add_argument("target", metavar="TARGET", help=_TARGETS)
    add_key_argument(parser)
    add_ca_argument(parser)
    add_ssh_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    path, target, key = arguments.bundle, arguments.target, arguments.key
    if target.startswith(SCHEMES):
        for line in publish(path, key, broker_settings(target, arguments.ca_file, key)).lines:
            say(line)
        say("To see every door confirm it, run 'facelatch doors' with --wait.")
        return 0
    bundle = open_bundle(path)
    manifest, is_card = bundle.manifest, target and Path(target).is_dir()
    if not is_card and not is_ssh(target):
        raise FacelatchError(f"{target}: is not a folder or an address. Name {_TARGETS}.")
    require_current(path, manifest, key)
    if is_card:
        before = flash_card(path, bundle, Path(target))
        say(f"Bundle {manifest.serial} is on the card. The door takes it when it next starts.")
    else:
        before = flash_ssh(path, bundle, target, arguments.ssh_option)
        say(f"{target} now runs bundle {manifest.serial}.")
    named = manifest.recipe.rules.doors if manifest.recipe.rules else ()
    register = Register(key)
    slips = unknown_doors(named, register.sure_names) if register.sure_names else []
    for line in changes_since(before, bundle, key) + slips:
        say(line)
    return 0
