import numpy as np

from edge_runtime.arrays import unit
from edge_runtime.methods.sface import Cohort
from export.cosine_scorer import Normalizer
from training.research.cohort import cluster, fit_cohort
from training.research.populations import Population

PLAIN = Normalizer(np.zeros(128), np.zeros((1, 128)))


def population(shared, seed, count=500):
    """People whose cosines to each other average `shared`."""
    own = unit(np.random.default_rng(seed).standard_normal((count, 128)))
    faces = unit(own * np.sqrt(1 - shared) + np.sqrt(shared / 128)).astype(np.float32)
    names = np.array([f"{seed}-{index:04}" for index in range(count)])
    return Population(names, names, np.zeros(count), faces[:, None].repeat(3, axis=1))


def test_no_centre_is_made_of_a_few_peoples_many_photos():
    random = np.random.default_rng(0)
    people = np.arange(60).repeat(12)
    photos = unit(random.normal(size=(60, 128))[people] + random.normal(0, 0.2, (720, 128)))
    labels = cluster(photos, people, first_centres=20).labels
    assert min(len(set(people[labels == label])) for label in set(labels)) >= 10


def test_newcomers_of_two_populations_get_one_tail():
    tuning = [population(0, seed=0), population(0.3, seed=1)]
    fitted = fit_cohort(tuning, tuning, PLAIN)
    cohort = Cohort(fitted["cohort"].astype(np.float32), fitted["cohort_bias"])
    plain, normalized = [], []
    for newcomers in (population(0, seed=2), population(0.3, seed=3)):
        faces, others = newcomers.variants[:, 0], newcomers.unrelated()
        cosines, offsets = faces @ faces.T, cohort.offsets(faces)
        plain.append(np.quantile(cosines[others], 0.999))
        normalized.append(np.quantile((cosines - offsets - offsets[:, None])[others], 0.999))
    assert np.ptp(plain) > 0.2
    assert np.ptp(normalized) < 0.04
