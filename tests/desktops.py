"""Desktops that run the real commands on made-up photos, and a site's doors on a real broker.

A photo is a line of text that names its face. Only the reading of faces is stood in for.
"""

import hashlib
import shutil
from collections import Counter
from contextlib import ExitStack

import numpy as np

from edge_runtime.bundle.archive import open_bundle
from edge_runtime.bundle.contents import Contents, pack_arrays
from edge_runtime.bundle.keys import load_public_key
from edge_runtime.bundle.manifest import GALLERY, PEOPLE, Calibration, Recipe
from edge_runtime.errors import FacelatchError
from edge_runtime.outputs.client import connect, hang_up
from edge_runtime.outputs.topics import topic
from edge_runtime.updates.receiver import Receiver
from export.keys import ensure_key, update_key_text
from facelatch.cli import main
from tests.sites import Door, template
from training.calibration.result import Calibrated
from training.train import FittedFaces


def fit_made_up_faces(people, census, options, progress, report, skip_unusable):
    """Stands in for `fit_faces`. A person's face is the one that most of their photos show."""
    faces, digests = {}, {}
    for name, folder in census.paths().items():
        files = [path.read_bytes() for path in sorted(folder.rglob("*.jpg"))]
        shown = {hashlib.sha256(data).hexdigest(): data.split()[0].decode() for data in files}
        shown = {digest: face for digest, face in shown.items() if not census.barred(name, digest)}
        if not shown:
            raise FacelatchError(f"{people}: no usable photo of {name}.")
        faces[name] = Counter(shown.values()).most_common(1)[0][0]
        digests[name] = [digest for digest, face in shown.items() if face == faces[name]]
    order = list(faces.values())
    lookalike = np.array([order.index(face) for face in order])
    archives = {
        GALLERY: {"owner": np.arange(len(order)), "rows": np.array(list(map(template, order)))},
        PEOPLE: {"kin": lookalike, "threshold": np.zeros(len(order))},
    }
    calibration = Calibration(options.false_accept, 0, 0.05, "none")
    recipe = Recipe("sface", "yunet", census.site.people, calibration, {}, census.site.rules)
    contents = Contents.in_memory(recipe, {name: pack_arrays(a) for name, a in archives.items()})
    return FittedFaces(contents, Calibrated(calibration, *np.empty((4, 0))), digests, {}, [])


class Desktop:
    """With `key`, a copy of that file and of nothing beside it."""

    def __init__(self, folder, key=None):
        self.folder = folder
        self.people, self.bundle, self.key = (
            folder / "people",
            folder / "site.bundle",
            folder / "key",
        )
        self.people.mkdir(parents=True, exist_ok=True)
        if key:
            shutil.copy(key, self.key)
        self.update_key = folder / "update.key"
        self.update_key.write_text(update_key_text(ensure_key(self.key)))
        self.public_key = load_public_key(folder / "key.pub")

    def hire(self, *names, face=None, takes=("a", "b")):
        for name in names:
            (self.people / name).mkdir(parents=True, exist_ok=True)
            for take in takes:
                shown = face or name.encode().hex()
                (self.people / name / f"{take}.jpg").write_text(f"{shown} {take}")
        return self

    def run(self, *words):
        return main([*map(str, words), "--key", str(self.key)])

    def do(self, *words):
        assert self.run(*words) == 0
        return self

    def try_training(self):
        return self.run("train", self.people, "-o", self.bundle)

    def train(self):
        assert self.try_training() == 0
        return self

    @property
    def manifest(self):
        return open_bundle(self.bundle).manifest

    @property
    def enrolled(self):
        return sorted(person.name for person in self.manifest.recipe.everybody)

    def back_up(self, to, hidden=True):
        """Without `hidden`, as a copy from before there were IDs."""
        ignore = None if hidden else shutil.ignore_patterns(".*")
        return shutil.copytree(self.people, to, ignore=ignore)

    def restore_from(self, backup):
        shutil.rmtree(self.people)
        shutil.copytree(backup, self.people)
        return self


def face_of(name):
    return name.encode().hex()


class Doors(ExitStack):
    """Switches doors on and off. Each is known by its place, which is its name unless given."""

    def __init__(self, folder, broker, site, first_bundle):
        super().__init__()
        self.folder, self.broker, self.site = folder, broker, site
        self.first = shutil.copy(first_bundle, folder / "first.bundle")
        self.address = f"mqtt://127.0.0.1:{broker.port}"
        self.running, self._stacks = {}, {}

    def boot(self, place, **options):
        """Not yet connected."""
        door = Door(self.folder / f"door-{place.encode().hex()}", self.site.public_key, **options)
        if not door.file.exists():
            door.put(self.first)
        return door.start()

    def switch_on(self, name, *, place=None, keyed=True, **options):
        place = place or name
        self.running[place] = door = self.boot(place, by_broker=keyed, **options)
        self._stacks[place] = stack = self.enter_context(ExitStack())
        receiver = Receiver(door.store, name, self.site.update_key if keyed else None)
        client = connect(self.broker.settings)
        stack.callback(hang_up, client)

        def tell(status):
            client.publish(topic(name, "status"), status, 1, True).wait_for_publish(30)

        stack.callback(tell, "offline")
        stack.callback(receiver.close)
        receiver.attach(client)
        tell("online")
        return door

    def switch_off(self, place):
        self._stacks.pop(place).close()
        del self.running[place]
