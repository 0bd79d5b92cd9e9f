"""Rebuilds training/shipped/strangers.npz from the tuning halves of LFW, FIW and UTKFace.

    python -m training.research.rebuild DATA

docs/method/credits.md has the sets' makers, terms and layout.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np

from edge_runtime.arrays import Array, unit
from edge_runtime.bundle.contents import pack_arrays
from edge_runtime.bundle.networks import Network
from edge_runtime.files import write_atomically
from edge_runtime.vision.warp import lifted
from edge_runtime.vision.yunet import YuNet
from export.cosine_scorer import Normalizer
from export.pretrained.sface import SFaceWeights, export_sface, feature_maps_graph, read_sface
from export.pretrained.yunet import export_yunet
from training.methods.conditions import CONDITIONS
from training.models import fetch
from training.research.cohort import fit_cohort
from training.research.populations import embedded, populations_of, read_sets
from training.shipped.strangers import SHIPPED

_SAMPLED_FACES = 600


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
    pulls = [
        mean_direction([lifted(spoil(f, random)) for f in faces]) - clean for spoil in CONDITIONS
    ]
    return Normalizer(unit(embeddings).mean(axis=0), np.linalg.qr(np.transpose(pulls))[0].T)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds lfw, fiw and utkface")
    parser.add_argument("--models", type=Path)
    arguments = parser.parse_args()
    # Exported here, since training's own networks depend on the file that this makes.
    localizer = YuNet(Network(export_yunet(fetch("detector", arguments.models))))
    sets = read_sets(arguments.data, localizer, tuning=True)
    faces = sets["lfw"].aligned
    sampled = list(faces[:: max(len(faces) // _SAMPLED_FACES, 1)])
    weights = read_sface(fetch("embedder", arguments.models))
    reach = channel_reach(weights, sampled)
    embedder = Network(export_sface(weights, reach.astype(np.float32))["int8"])
    sets = {name: embedded(each, embedder) for name, each in sets.items()}
    normalizer = fit_normalizer(embedder, sampled, sets["lfw"].variants[:, 0])
    populations = dict(populations_of(sets, embedder, normalizer))
    members = [each for name, each in populations.items() if name != "fiw children"]
    arrays = {"reach": reach, "centre": normalizer.centre, "nuisance": normalizer.nuisance}
    cohort = fit_cohort(members, list(populations.values()), normalizer)
    write_atomically(SHIPPED, pack_arrays(arrays | cohort))


if __name__ == "__main__":
    main()
