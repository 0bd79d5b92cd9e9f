"""Rows that are sorted by person. `owners` holds the index of each row's person."""

import numpy as np

from edge_runtime.arrays import Array


def first_templates(owners: Array) -> Array:
    """Where each person's templates start."""
    return np.flatnonzero(np.diff(owners, prepend=-1))


def first_few(owners: Array, count: int) -> Array:
    """Marks each person's first `count` rows."""
    return np.arange(len(owners)) - np.searchsorted(owners, owners) < count


def sum_by_person(rows: Array, owners: Array) -> Array:
    return np.add.reduceat(rows, first_templates(owners))
