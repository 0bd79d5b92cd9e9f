"""Bundles of people whom the shipped statistics have not seen."""

import csv
import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from edge_runtime.arrays import Array, unit
from edge_runtime.bundle.networks import Network, Networks
from edge_runtime.camera.recordings import listing
from edge_runtime.pipeline.parts import Parts, load_parts
from edge_runtime.vision.photo import find_in_photo
from edge_runtime.vision.warp import align
from training.enrolment.enrol import NoUsablePhotoError
from training.enrolment.folder import person_folders
from training.models import localizer_for, network_graphs
from training.photos import load_photo
from training.research.rebuild import is_for_tuning
from training.stages import Choices
from training.train import Trained, train

Photos = Mapping[str, Sequence[Path]]


def lfw_people(data: Path) -> dict[str, list[Path]]:
    """One name of each pair that seems to be one person is left out, which flatters the tail."""
    with (data / "lfw-suspect-pairs.csv").open() as file:
        doubles = {row[1] for row in csv.reader(file)}
    folders = person_folders(data / "lfw")
    return {folder.name: listing(folder) for folder in folders if folder.name not in doubles}


def held_out_lfw(data: Path) -> dict[str, list[Path]]:
    return {name: own for name, own in lfw_people(data).items() if not is_for_tuning(name)}


def lay_out(folder: Path, photos: Photos) -> Path:
    for name, files in photos.items():
        (folder / name).mkdir(parents=True)
        for index, file in enumerate(files):
            shutil.copy(file, folder / name / f"{index}{file.suffix}")
    return folder


def enrol(work: Path, photos: Photos, choices: Choices | None = None) -> Trained:
    """Train on those of the people who have a usable photo. The bundle is `work/bundle`."""
    people = lay_out(Path(tempfile.mkdtemp(dir=work)), photos)
    os.environ["FACELATCH_CACHE"] = str(work / "cache")
    while True:
        try:
            return train(people, work / "bundle", choices or Choices(), key=work / "key")
        except NoUsablePhotoError as error:
            for name in error.names:
                shutil.rmtree(people / name)


def parts_of(trained: Trained) -> Parts:
    return load_parts(trained.bundle, Networks())


class FixedThreshold:
    """The usual rule: one frame whose plain cosine to any enrolment photo is high enough."""

    def __init__(self) -> None:
        self._localizer = localizer_for("yunet", None)
        self._known: dict[Path, Array] = {}

    @cached_property
    def _embedder(self) -> Network:
        return Network(network_graphs("embedder", None)["embedder.int8.onnx"])

    def embed(self, frame: Array) -> Array:
        faces = find_in_photo(self._localizer, frame)
        if not faces:
            return np.zeros(128, np.float32)
        return unit(self._embedder(face=align(frame, faces[0].landmarks)[None])[0][0])

    def gallery(self, photos: Photos) -> tuple[list[str], Array]:
        files = [(name, file) for name, own in photos.items() for file in own]
        for _, file in files:
            if file not in self._known:
                self._known[file] = self.embed(load_photo(file))
        return [name for name, _ in files], np.stack([self._known[file] for _, file in files])
