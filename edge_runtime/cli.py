"""The `facelatch-edge` command."""

import os
from collections.abc import Sequence

from edge_runtime.command_line import dispatch

COMMANDS = {
    "replay": ("edge_runtime.commands.replay", "print one decision per visit in recorded video"),
    "run": ("edge_runtime.commands.run", "run the door"),
    "check": ("edge_runtime.commands.check", "test the camera, bundle, relay, outputs and clock"),
    "record": ("edge_runtime.commands.record", "save a few visits as clips"),
    "tune": ("edge_runtime.commands.tune", "time the networks, so that the door runs the fastest"),
    "log": ("edge_runtime.commands.log", "filter, verify and export the audit log"),
}


def main(argv: Sequence[str] | None = None) -> int:
    # Idle BLAS threads spin at import, and no array here is large enough to need them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    return dispatch("facelatch-edge", COMMANDS, argv)
