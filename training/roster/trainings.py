"""Which bundles a key has signed from which folders, so that `remove` needs only a name."""

import json
from contextlib import suppress
from pathlib import Path

from edge_runtime.files import write_atomically


def remember_training(key_path: Path, people_folder: Path, bundle: Path) -> None:
    known = trainings(key_path) | {bundle.resolve(): people_folder.resolve()}
    text = json.dumps({str(path): str(folder) for path, folder in known.items()}, indent=1)
    write_atomically(_record(key_path), text.encode())


def trainings(key_path: Path) -> dict[Path, Path]:
    """The people's folder behind each bundle that still exists."""
    with suppress(OSError, ValueError, AttributeError, TypeError):
        known = json.loads(_record(key_path).read_bytes())
        return {Path(path): Path(folder) for path, folder in known.items() if Path(path).is_file()}
    return {}


def _record(key_path: Path) -> Path:
    return Path(f"{key_path}.trainings")
