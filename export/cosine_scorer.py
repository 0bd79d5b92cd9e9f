"""The scorer of the `sface` method."""

from dataclasses import dataclass

import numpy as np

from edge_runtime.arrays import Array, unit
from edge_runtime.networks import Network
from export.graphs import GraphBuilder, require_agreement

# The whole face and the upper face, from the embedder's two parts.
_VIEWS = np.array([[1, 1], [1, 0]], np.float32)


def views(parts: Array) -> Array:
    """(..., 2, 128) parts as (..., 2, 128) views of length one."""
    return unit(_VIEWS @ parts)


@dataclass(frozen=True)
class Normalizer:
    """Takes out of an embedding what all faces share, and what bad pictures share."""

    centre: Array  # (2, 128)
    nuisance: Array  # (2, n_directions, 128), orthonormal rows

    @property
    def projection(self) -> Array:
        kept: Array = np.eye(128, dtype=np.float32) - self.nuisance.swapaxes(1, 2) @ self.nuisance
        return kept

    def signatures(self, parts: Array) -> Array:
        """(n, 2, 128) parts as (n, 2, 128) signatures of length one."""
        centred = (views(parts) - self.centre).swapaxes(0, 1)
        return unit((centred @ self.projection).swapaxes(0, 1))


def export_cosine_scorer(normalizer: Normalizer, parts: Array) -> bytes:
    """The graph, checked on (n, 2, 128) `parts` of real faces."""
    graph = GraphBuilder("scorer")
    x = graph.node("MatMul", _VIEWS, graph.input("parts", (2, 128)))
    x = graph.node("Sub", graph.node("LpNormalization", x, axis=1), normalizer.centre)
    last = np.array([2])
    x = graph.node("MatMul", normalizer.projection, graph.node("Unsqueeze", x, last))
    x = graph.node("LpNormalization", x, axis=1)
    cosines = graph.node("MatMul", graph.input("templates", (2, "templates", 128)), x)
    exported = graph.finish(
        {
            "cosines": graph.node("Squeeze", cosines, last),
            "signatures": graph.node("Squeeze", x, last),
        },
        "parts: from the embedder. templates: (2, n, 128) of length one. "
        "cosines: (2, n). signatures: (2, 128). The first axis is whole face, upper face.",
    )
    templates = np.ascontiguousarray(normalizer.signatures(parts).swapaxes(0, 1))
    scored = Network(exported)(parts=parts[0], templates=templates)[0]
    require_agreement("scorer", scored, np.einsum("vnd,vd->vn", templates, templates[:, 0]))
    return exported
