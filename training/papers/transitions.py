"""The second paper's transitions: between poses (Table 1) and between people (Eq. 6)."""

import numpy as np
from scipy.spatial.distance import cdist

from edge_runtime.arrays import Array

# Rows are the previous pose, in the order of POSES. The last cell is printed as 0.04167.
TABLE_1 = np.array([
    [0.2778, 0.1667, 0.1667, 0.1667, 0.1667, 0.0278, 0.0278],
    [0.24, 0.4, 0.04, 0.08, 0.08, 0.04, 0.12],
    [0.24, 0.04, 0.4, 0.08, 0.08, 0.12, 0.04],
    [0.2222, 0.1111, 0.1111, 0.3704, 0.037, 0.0741, 0.0741],
    [0.24, 0.12, 0.12, 0.04, 0.4, 0.04, 0.04],
    [0.25, 0.0417, 0.125, 0.0833, 0.0417, 0.4167, 0.0417],
    [0.25, 0.125, 0.0417, 0.0833, 0.0417, 0.0417, 0.4167],
])  # fmt: skip


def count_transitions(poses: Array, owners: Array) -> Array:
    """A table like Table 1 from each person's successive frames, with one added to each count."""
    counts = np.ones_like(TABLE_1)
    same = owners[:-1] == owners[1:]
    np.add.at(counts, (poses[:-1][same], poses[1:][same]), 1)
    table: Array = counts / counts.sum(axis=1, keepdims=True)
    return table


def person_distances(points: Array, owners: Array) -> Array:
    """Eq. 6: [i, j] is the root-mean-square distance of i's points from j's mean.

    Its square is i's own spread plus the squared distance between the two means.
    """
    own = [points[owners == person] for person in range(owners.max() + 1)]
    means = np.array([rows.mean(axis=0) for rows in own])
    spreads = np.array([rows.var(axis=0).sum() for rows in own])
    distances: Array = np.sqrt(spreads[:, None] + cdist(means, means, "sqeuclidean"))
    return distances


def log_kernel(points: Array, owners: Array, width: float) -> Array:
    """The log of a Gaussian of Eq. 6, zero on the diagonal; the device normalizes the rows.

    Its deviation is `width` times that of one person's points along one axis.
    """
    distances = person_distances(points, owners)
    own = np.diag(distances)
    deviation = max(width * own.mean() / np.sqrt(points.shape[1]), 1e-6)
    logs: Array = (own[:, None] ** 2 - distances**2) / (2 * deviation**2)
    return logs
