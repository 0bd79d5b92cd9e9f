"""The door.toml of a new door: the board's values, then the installer's, then the Pi's paths."""

import json
from typing import Any

from edge_runtime.settings.camera import PI_CAMERA
from edge_runtime.updates.status import INBOX
from firmware_config.pi import places
from firmware_config.pi.boards import Board

Table = dict[str, Any]

PATHS = {
    "bundle": str(places.STATE_DIR / INBOX / places.BUNDLE),
    "trusted_key": str(places.SETTINGS_DIR / places.TRUSTED_KEY),
    "update_key": str(places.SETTINGS_DIR / places.UPDATE_KEY),
    "state_dir": str(places.STATE_DIR),
}


def board_table(board: Board) -> Table:
    return {
        "camera": {"source": PI_CAMERA, "fps": board.fps},
        "recognition": {
            "threads": board.threads,
            "memory_mib": board.memory_mib,
            "networks": board.networks,
        },
    }


def merged(*tables: Table) -> Table:
    """Later tables win, key by key."""
    result: Table = {}
    for table in tables:
        for key, value in table.items():
            both_sections = isinstance(value, dict) and isinstance(result.get(key), dict)
            result[key] = result[key] | value if both_sections else value
    return result


def as_toml(table: Table) -> str:
    """For checked settings, which hold only text, numbers and switches, one level deep."""
    sections = {key: value for key, value in table.items() if isinstance(value, dict)}
    lines = ["# After a change, run: sudo systemctl restart facelatch"]
    lines += [_line(key, value) for key, value in table.items() if key not in sections]
    for name, section in sections.items():
        lines += ["", f"[{name}]", *(_line(key, value) for key, value in section.items())]
    return "".join(f"{line}\n" for line in lines)


def _line(key: str, value: object) -> str:
    # JSON's strings are TOML's, but for the one control character that JSON leaves bare.
    return f"{key} = " + json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
