"""Cutting people out of a bundle, without their photos and without training."""

from collections.abc import Collection

import numpy as np
from msgspec.structs import replace

from edge_runtime.bundle.contents import Contents, describe, pack_arrays
from edge_runtime.bundle.manifest import GALLERY, PAIRS, PEOPLE


def without(contents: Contents, names: Collection[str]) -> Contents:
    """Graphs and thresholds stay. Set for more residents, they are now a little strict."""
    stays = np.array([person.name not in names for person in contents.recipe.people], dtype=bool)
    gallery = dict(contents.arrays(GALLERY))
    if gallery:
        rows = stays[gallery["owner"]]
        gallery = {name: column[rows] for name, column in gallery.items()}
        gallery["owner"] = (np.cumsum(stays) - 1)[gallery["owner"]].astype(gallery["owner"].dtype)
    archives = {
        GALLERY: gallery,
        PEOPLE: {name: array[stays] for name, array in contents.arrays(PEOPLE).items()},
        PAIRS: {name: array[stays][:, stays] for name, array in contents.arrays(PAIRS).items()},
    }
    cut = {name: pack_arrays(arrays) for name, arrays in archives.items() if arrays}
    people = tuple(person for person in contents.recipe.people if person.name not in names)
    return Contents(
        replace(contents.recipe, people=people),
        {**contents.members, **{name: describe(data) for name, data in cut.items()}},
        lambda name: cut[name] if name in cut else contents.read(name),
    )
