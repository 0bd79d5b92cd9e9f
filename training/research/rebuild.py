"""Rebuilds strangers.npz from LFW (Huang, Ramesh, Berg and Learned-Miller, 2007).

    python -m training.research.rebuild LFW --leave-out PAIRS.csv

It uses the half of the people for whom `is_for_tuning` holds. The others are for measuring.
"""

import argparse
import csv
import zlib
from pathlib import Path

import cv2
import numpy as np

from edge_runtime.arrays import Array, Arrays, unit
from edge_runtime.bundle.contents import pack_arrays
from edge_runtime.bundle.networks import Network
from edge_runtime.camera.recordings import listing
from edge_runtime.files import write_atomically
from edge_runtime.methods.method import first_few, sum_by_person
from edge_runtime.vision.photo import find_in_photo
from edge_runtime.vision.warp import align
from export.cosine_scorer import Normalizer
from export.pretrained.sface import SFaceWeights, export_sface, feature_maps_graph, read_sface
from training.methods.conditions import CONDITIONS
from training.methods.sface import embed_variants, photo_templates
from training.models import fetch, localizer_for
from training.photos import load_photo
from training.shipped.strangers import SHIPPED

_SAMPLED_FACES = 600
_ENROLLED_PHOTOS = 3
# The rarest rate that is kept still has this many comparisons above it.
_LEAST_EVENTS = 20


def is_for_tuning(name: str) -> bool:
    return zlib.crc32(name.encode()) % 2 == 0


def channel_reach(weights: SFaceWeights, faces: list[Array]) -> Array:
    network = Network(feature_maps_graph(weights))
    peaks = []
    for index, face in enumerate(faces):
        # A quarter get more contrast than LFW has, as in sunlight.
        shown = face if index % 4 else cv2.convertScaleAbs(face.clip(40) - 40, alpha=1.6)
        maps = network(face=shown[None])
        peaks.append(np.concatenate([np.abs(each).max(axis=(0, 2, 3)) for each in maps]))
    # Less room clips, and more rounds too coarsely.
    reach: Array = 1.7 * np.quantile(peaks, 0.9, axis=0)
    return reach.astype(np.float16)


def fit_normalizer(embedder: Network, faces: list[Array], embeddings: Array) -> Normalizer:
    """The mean face, and the direction in which each bad condition pulls every face."""
    random = np.random.default_rng(0)

    def mean_direction(shown: list[Array]) -> Array:
        mean: Array = unit(np.vstack([embedder(face=f[None])[0] for f in shown])).mean(axis=0)
        return mean

    clean = mean_direction(faces)
    pulls = [mean_direction([spoil(f, random) for f in faces]) - clean for spoil in CONDITIONS]
    return Normalizer(unit(embeddings).mean(axis=0), np.linalg.qr(np.transpose(pulls))[0].T)


def stranger_tail(normalizer: Normalizer, variants: Array, owners: Array) -> Arrays:
    enrolled = first_few(owners, _ENROLLED_PHOTOS)
    gallery = unit(sum_by_person(photo_templates(normalizer, variants[enrolled]), owners[enrolled]))
    # Half of the visitors wear the drawn mask, which the templates have seen too.
    cosines = normalizer.signatures(variants[:, ::2]) @ gallery.T
    others = owners[:, None] != np.unique(owners)
    scores, comparisons = cosines.swapaxes(0, 1)[:, others], np.count_nonzero(others)
    rates = np.geomspace(0.5, _LEAST_EVENTS / comparisons, 21)
    return {
        "people": np.array(len(gallery)),
        "comparisons": np.array(comparisons),
        "spread": scores.std(),
        "rates": rates,
        "scores": np.quantile(scores, 1 - rates),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lfw", type=Path)
    parser.add_argument("--leave-out", type=Path, help="CSV of pairs of names for one person")
    parser.add_argument("--models", type=Path)
    arguments = parser.parse_args()
    pairs = arguments.leave_out.read_text().splitlines() if arguments.leave_out else []
    doubles = {row[1] for row in csv.reader(pairs)}
    folders = [f for f in listing(arguments.lfw) if is_for_tuning(f.name) and f.name not in doubles]
    localizer = localizer_for("yunet", arguments.models)
    faces, owners = [], []
    for person, folder in enumerate(folders):
        for image in map(load_photo, listing(folder)):
            centre = np.array(image.shape[1::-1]) / 2
            for face in find_in_photo(localizer, image):
                if np.abs(face.centre - centre).max() < face.width / 3:
                    faces.append(align(image, face.landmarks))
                    owners.append(person)
    sampled = faces[:: max(len(faces) // _SAMPLED_FACES, 1)]
    weights = read_sface(fetch("embedder", arguments.models))
    reach = channel_reach(weights, sampled)
    embedder = Network(export_sface(weights, reach.astype(np.float32))["int8"])
    variants = np.stack([embed_variants(embedder, face) for face in faces])
    normalizer = fit_normalizer(embedder, sampled, variants[:, 0])
    arrays = {"reach": reach, "centre": normalizer.centre, "nuisance": normalizer.nuisance}
    tail = stranger_tail(normalizer, variants, np.array(owners))
    write_atomically(SHIPPED, pack_arrays(arrays | tail))


if __name__ == "__main__":
    main()
