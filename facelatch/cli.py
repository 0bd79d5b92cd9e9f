"""The `facelatch` command."""

from collections.abc import Sequence

from edge_runtime.command_line import dispatch

COMMANDS = {
    "demo": ("training.commands.demo", "try it on sample faces, with no download"),
    "train": ("training.commands.train", "turn a folder of people into a signed bundle"),
    "evaluate": ("training.commands.evaluate", "measure a bundle on labelled visits"),
    "inspect": ("training.commands.inspect", "show what a bundle holds"),
    "remove": ("training.commands.remove", "sign a new bundle without one person, at once"),
    "reproduce": ("training.commands.reproduce", "run the two papers' experiments"),
    "refit": ("training.commands.refit", "fit the pose model or localization error on your set"),
    "provision": ("firmware_config.commands.provision", "write all that a Raspberry Pi needs"),
    "flash": ("firmware_config.commands.flash", "send a bundle to a card, a door or a whole site"),
    "doors": ("firmware_config.commands.doors", "show each door's state, health and bundle"),
}


def main(argv: Sequence[str] | None = None) -> int:
    return dispatch("facelatch", COMMANDS, argv)
