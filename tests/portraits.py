"""The AT&T faces, located once, for the tests of the papers' methods."""

from functools import cache

from edge_runtime.vision.haar import Haar
from training.demo import att_faces
from training.methods.base import Sample
from training.papers.labelled import locate


@cache
def portraits():
    """For each of the thirteen people who have ten photos, a list of (image, face)."""
    haar = Haar()
    people = [[locate(haar, path) for path in own] for own in list(att_faces().values())[:13]]
    return [[(image, face) for image, face in own if face] for own in people]


def samples_of(trainer, people, photos=slice(3)):
    return [
        Sample(person, trainer.describe(image, face))
        for person, own in enumerate(people)
        for image, face in own[photos]
    ]
