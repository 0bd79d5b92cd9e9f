"""What a long history costs the desktop and the door.

    python -m benchmarks.history [--people 1000]

The site has that many residents and as many leavers, five photos each, and has signed a bundle for
each arrival and each removal. Its bundle has templates of SFace's size and no networks.
"""

import argparse
import json
import secrets
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import numpy as np

from edge_runtime.arrays import Arrays
from edge_runtime.bundle.contents import Contents, pack_arrays
from edge_runtime.bundle.manifest import GALLERY, HISTORY, Calibration, MemoryBudget, Recipe
from edge_runtime.bundle.roster import Person
from edge_runtime.updates.store import BundleStore
from export.history.records import Change
from export.history.store import Ledger
from export.history.trainings import Training, remember_training
from export.keys import ensure_key
from export.signing import sign
from training.people import list_changes, list_people, remove


def make_site(folder: Path, count: int) -> Ledger:
    ensure_key(folder / "key")
    ledger = Ledger(folder / "key")
    history = ledger.history
    for number in range(2 * count):
        entry = history.add(f"Person {number}")
        entry.photos, entry.enrolled = frozenset(secrets.token_hex(8) for _ in range(5)), True
        history.pending.append(Change("added", entry.id))
        history.commit("train", "reception")
        if number % 2:
            history.remove(entry)
            history.commit("amend", "reception")
    people = tuple(Person(entry.name, id=entry.id) for entry in history.stayers)
    recipe = Recipe("sface", "yunet", people, Calibration(1e-4, 1e-4, 0.05, "none"))
    gallery: Arrays = {"owner": np.arange(count), "template": np.zeros((count, 128), np.float16)}
    contents = Contents.in_memory(recipe, {GALLERY: pack_arrays(gallery)})
    sign(ledger, folder / "site.bundle", contents, "train")
    remember_training(ledger.key_path, folder / "site.bundle", Training())
    return ledger


def cpu_ms(action: Callable[[], object]) -> float:
    began = time.process_time()
    action()
    return round(1000 * (time.process_time() - began), 1)


def measure(folder: Path, count: int) -> dict[str, float]:
    ledger = make_site(folder, count)
    key, bundle = ledger.key_path, folder / "site.bundle"

    def start_door() -> BundleStore[None]:
        budget, trusted = MemoryBudget(1024, "int8"), ledger.key.public_key()
        store = BundleStore(
            folder / "state", bundle, trusted, budget, lambda _: None, lambda *_: None
        )
        store.start()
        return store

    store = start_door()
    figures = {
        "people": count,
        "revisions": len(ledger.history.revisions),
        "remove_ms": cpu_ms(lambda: remove("Person 0", key)),
        "list_people_ms": cpu_ms(lambda: list_people(key)),
        "list_changes_ms": cpu_ms(lambda: list_changes(key)),
        "door_update_ms": cpu_ms(store.poll),
        "door_start_ms": cpu_ms(start_door),
    }
    tracemalloc.start()
    manifest = (store := start_door()).active.bundle.manifest
    return figures | {
        "door_holds_kib": tracemalloc.get_traced_memory()[0] // 1024,
        "history_kib": manifest.members[HISTORY].size // 1024,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--people", type=int, default=1000)
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(measure(Path(folder), parser.parse_args().people)))


if __name__ == "__main__":
    main()
