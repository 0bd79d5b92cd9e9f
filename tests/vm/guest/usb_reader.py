"""usb_reader.py LINK DIGITS: a keyboard that appears at LINK, and types once the door has it."""

import sys
import time
from pathlib import Path

from evdev import UInput, ecodes

link, digits = sys.argv[1:]
with UInput(name="card reader") as reader:
    Path(link).symlink_to(reader.device.path)
    time.sleep(8)
    for name in [*digits, "ENTER"]:
        for pressed in 1, 0:
            reader.write(ecodes.EV_KEY, ecodes.ecodes[f"KEY_{name}"], pressed)
            reader.syn()
            time.sleep(0.005)
    time.sleep(1)
    Path(link).unlink()
