"""The `facelatch` command."""

import signal
from collections.abc import Sequence

from edge_runtime.command_line import dispatch

COMMANDS = {
    "demo": ("training.commands.demo", "try it on sample faces, with no download"),
    "train": ("training.commands.train", "turn a folder of people into a signed bundle"),
    "evaluate": ("training.commands.evaluate", "measure a bundle on labelled visits"),
    "inspect": ("training.commands.inspect", "show what a bundle holds"),
    "remove": ("training.commands.remove", "sign a new bundle without one person, at once"),
    "restore": ("training.commands.restore", "let a removed person be enrolled again"),
    "people": ("training.commands.people", "list who is enrolled or removed, and who changed that"),
    "pin": ("training.commands.pin", "set or clear a person's PIN"),
    "reproduce": ("training.commands.reproduce", "run the two papers' experiments"),
    "refit": ("training.commands.refit", "fit the pose model or localization error on your set"),
    "provision": ("firmware_config.commands.provision", "write all that a Raspberry Pi needs"),
    "flash": ("firmware_config.commands.flash", "send a bundle to a card, a door or a whole site"),
    "doors": ("firmware_config.commands.doors", "show each door's state, health and bundle"),
    "lockdown": ("firmware_config.commands.lockdown", "shut every door to everybody, or lift that"),
    "catch-up": ("firmware_config.commands.catch_up", "take in what another desktop has signed"),
    "log": ("firmware_config.commands.log", "show, export and verify the log of all doors"),
    "erase": ("facelatch.erase", "erase one person from the desktop and every door"),
    "console": ("facelatch.console.command", "run the site from a browser"),
}


def main(argv: Sequence[str] | None = None) -> int:
    # So that a terminated command cleans up as an interrupted one does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    return dispatch("facelatch", COMMANDS, argv)
