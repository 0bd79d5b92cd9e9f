"""From SFace's embedding to the signature that is compared."""

from dataclasses import dataclass

from edge_runtime.arrays import Array, unit


@dataclass(frozen=True)
class Normalizer:
    """Takes out of an embedding what all faces share, and what bad pictures share."""

    centre: Array  # (128,)
    nuisance: Array  # (n_directions, 128), orthonormal

    def signatures(self, embeddings: Array) -> Array:
        """(..., 128) embeddings as signatures of length one."""
        centred = unit(embeddings) - self.centre
        return unit(centred - centred @ self.nuisance.T @ self.nuisance)
