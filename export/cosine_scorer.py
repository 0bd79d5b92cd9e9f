"""The scorer of the `sface` method: from an embedding to a signature, and its scores."""

from dataclasses import dataclass

import numpy as np

from edge_runtime.arrays import Array, unit
from edge_runtime.bundle.networks import Network


@dataclass(frozen=True)
class Normalizer:
    """Takes out of an embedding what all faces share, and what bad pictures share."""

    centre: Array  # (128,)
    nuisance: Array  # (n_directions, 128), orthonormal

    def signatures(self, embeddings: Array) -> Array:
        """(..., 128) embeddings as signatures of length one."""
        centred = unit(embeddings) - self.centre
        return unit(centred - centred @ self.nuisance.T @ self.nuisance)


def export_cosine_scorer(normalizer: Normalizer) -> bytes:
    # Training again needs only the normalizer, and onnx is slow to import.
    from export.graphs import GraphBuilder, require_agreement

    graph = GraphBuilder("scorer")
    x = graph.node("LpNormalization", graph.input("embedding", (1, 128)))
    kept = np.eye(128, dtype=np.float32) - normalizer.nuisance.T @ normalizer.nuisance
    x = graph.node("MatMul", graph.node("Sub", x, normalizer.centre), kept)
    signature = graph.node("LpNormalization", x)
    cosines = graph.node("MatMul", signature, graph.input("templates", (128, "n")))
    exported = graph.finish(
        {"cosines": cosines, "signature": signature},
        "embedding: from the embedder. templates: (128, n), columns of length one. "
        "cosines: (1, n). signature: (1, 128), of length one.",
    )
    embeddings = np.random.default_rng(0).standard_normal((8, 128), np.float32)
    templates = normalizer.signatures(embeddings)
    scored = Network(exported)(embedding=embeddings[:1], templates=templates.T)[0]
    require_agreement("scorer", scored, templates[:1] @ templates.T)
    return exported
