"""Keeping a doorway through a restart: a thumbnail's edges and the colour of each cell."""

import io
import threading
import zipfile
from pathlib import Path

import numpy as np

from edge_runtime.errors import FacelatchError
from edge_runtime.files import write_atomically
from edge_runtime.vision.doorway_match import Reference
from edge_runtime.vision.doorway_view import View

DOORWAY_FILE = "doorway.npz"


def load_reference(path: Path) -> Reference | None:
    """None if there is no file or a damaged one. The doorway is then learned anew."""
    try:
        with zipfile.ZipFile(path) as file:
            edges, colours, known = (
                np.lib.format.read_array(io.BytesIO(file.read(f"{name}.npy")))
                for name in ("edges", "colours", "known")
            )
        view = View(edges.astype(np.float32), colours.astype(np.float32))
        # This fails unless the arrays fit together.
        view = view.patched(view, known)
    except (OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile):
        return None
    return Reference(view, known, np.zeros_like(known))


class DoorwayFile:
    """Saves in a thread, so that a slow card never delays the camera."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._thread: threading.Thread | None = None
        self.fault: str | None = None

    def save(self, reference: Reference) -> bool:
        """False if an earlier save is still under way."""
        if self._thread and self._thread.is_alive():
            return False
        self._thread = threading.Thread(target=self._write, args=(reference,), name="doorway")
        self._thread.start()
        return True

    def wait(self) -> None:
        if self._thread:
            self._thread.join()

    def _write(self, reference: Reference) -> None:
        view, data = reference.view, io.BytesIO()
        edges, colours = view.edges.astype(np.float16), view.colours.astype(np.float16)
        np.savez(data, edges=edges, colours=colours, known=reference.known)
        try:
            write_atomically(self._path, data.getvalue(), 0o640)
            self.fault = None
        except FacelatchError as error:
            self.fault = str(error)
