"""Fitting the cohort, and the tail of strangers' scores once it is applied."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from edge_runtime.arrays import Array, Arrays, unit
from edge_runtime.methods.method import first_few
from edge_runtime.methods.sface import NEAREST_CENTRES, nearest_centres
from export.cosine_scorer import Normalizer
from training.research.populations import Population

LEAST_PEOPLE = 10
_FIRST_CENTRES = 640
_ROUNDS = 12
# The offsets make every population's scores agree at this rate, the rarest that all can measure.
_FITTED_RATE = 3e-4
_SMOOTHING = 0.01
_RIDGE = 0.3
# No cosine below this comes near that rate, so the fit leaves it out.
_RELEVANT = 0.2
# The slope is measured between these rates of all comparisons together.
_SLOPE_RATES = _FITTED_RATE, 1e-5


@dataclass(frozen=True, eq=False)
class Clusters:
    """Templates, whose each is, and its cluster."""

    templates: Array
    people: Array
    labels: Array

    @property
    def centres(self) -> Array:
        return np.stack([self.templates[self.labels == c].mean(axis=0) for c in self._numbers])

    @property
    def people_in_each(self) -> Array:
        return np.array([len(set(self.people[self.labels == c])) for c in self._numbers])

    @property
    def _numbers(self) -> range:
        return range(self.labels.max() + 1)

    def features(self, signatures: Array, people: Array) -> Array:
        """What an offset is linear in: one, the mean likeness, and which centres are nearest.

        Each person is first taken out of the centres, so that they stand for a newcomer.
        """
        sizes = np.bincount(self.labels)
        sums, counts = signatures @ self.centres.T * sizes, np.tile(sizes, (len(signatures), 1))
        rows, members = np.nonzero(people[:, None] == self.people)
        places = rows, self.labels[members]
        np.subtract.at(sums, places, (signatures[rows] * self.templates[members]).sum(axis=1))
        np.subtract.at(counts, places, 1)
        likeness, shares = sums / counts, np.zeros(sums.shape)
        np.put_along_axis(shares, nearest_centres(likeness), 1 / NEAREST_CENTRES, axis=1)
        return np.column_stack([np.ones(len(shares)), (shares * likeness).sum(axis=1), shares])


def cluster(templates: Array, people: Array, first_centres: int = _FIRST_CENTRES) -> Clusters:
    """Spherical k-means that gives up each centre with fewer than `LEAST_PEOPLE`."""
    centres = np.random.default_rng(0).permutation(templates)[:first_centres]
    # The bound rises, so that small clusters can grow first. The last round drops none.
    bounds = [*np.linspace(1, LEAST_PEOPLE, _ROUNDS)]
    while True:
        labels = np.unique((templates @ unit(centres).T).argmax(axis=1), return_inverse=True)[1]
        clusters = Clusters(templates, people, labels)
        enough = clusters.people_in_each >= (bounds.pop(0) if bounds else LEAST_PEOPLE)
        if enough.all() and not bounds:
            return clusters
        centres = clusters.centres[enough]


@dataclass(frozen=True, eq=False)
class Comparisons:
    """One population's strangers against its templates, with the features of both."""

    total: int
    cosines: Array
    photos: Array
    templates: Array
    photo_features: Array
    template_features: Array

    def scores(self, weights: Array) -> Array:
        photos, templates = self.photo_features @ weights, self.template_features @ weights
        scores: Array = self.cosines - photos[self.photos] - templates[self.templates]
        return scores


def fit_cohort(
    members: Sequence[Population], populations: Sequence[Population], normalizer: Normalizer
) -> Arrays:
    """The cohort's arrays, with centres from `members`, and the tail of `populations`."""
    names = np.unique(np.concatenate([each.people for each in populations]))

    def numbered(population: Population) -> tuple[Array, Array]:
        by_photo = np.searchsorted(names, population.people)
        return by_photo, by_photo[first_few(population.owners, 1)]

    clusters = cluster(
        np.concatenate([each.enrolled(normalizer).templates for each in members]),
        np.concatenate([numbered(each)[1] for each in members]),
    )

    def compare(population: Population, least: float) -> Comparisons:
        signatures = normalizer.signatures(population.variants[:, 0])
        templates, unrelated = population.enrolled(normalizer).templates, population.unrelated()
        cosines = signatures @ templates.T
        kept = unrelated & (cosines > least)
        features = map(clusters.features, (signatures, templates), numbered(population))
        return Comparisons(int(unrelated.sum()), cosines[kept], *np.nonzero(kept), *features)

    weights = _quantile_regression([compare(each, _RELEVANT) for each in populations])
    # The first population's offsets average zero, so that scores read like its cosines.
    weights[0] -= compare(populations[0], 1).template_features.mean(axis=0) @ weights
    scores = [compare(each, -1).scores(weights) for each in populations]
    rates = np.geomspace(0.5, _FITTED_RATE, 12)
    common, rare = np.quantile(np.concatenate(scores), 1 - np.array(_SLOPE_RATES))
    return {
        "cohort": (weights[1] * clusters.centres).astype(np.float16),
        "cohort_bias": (weights[0] + weights[2:]).astype(np.float32),
        "people": np.array(len(names)),
        "centre_people": clusters.people_in_each,
        "rates": rates,
        "scores": np.max([np.quantile(each, 1 - rates) for each in scores], axis=0),
        "score_per_decade": (rare - common) / np.log10(_SLOPE_RATES[0] / _SLOPE_RATES[1]),
    }


def _quantile_regression(populations: Sequence[Comparisons]) -> Array:
    """Weights for which a share p of each population's cosines exceed the sum of two offsets.

    They minimize the pinball loss, mean(offsets) + mean(max(score, 0)) / p, with the corner
    smoothed and a ridge on the centres' biases.
    """
    means = sum(p.photo_features.mean(0) + p.template_features.mean(0) for p in populations)

    def loss(weights: Array) -> tuple[float, Array]:
        biases = np.r_[0, 0, weights[2:]]
        value, gradient = means @ weights + _RIDGE * biases @ biases, means + 2 * _RIDGE * biases
        for each in populations:
            excess, expected = each.scores(weights) / _SMOOTHING, _FITTED_RATE * each.total
            value += _SMOOTHING * np.logaddexp(0, excess).sum() / expected
            slopes = expit(excess) / expected
            for rows, features in (
                (each.photos, each.photo_features),
                (each.templates, each.template_features),
            ):
                gradient -= np.bincount(rows, slopes, len(features)) @ features
        return value, gradient

    start = np.zeros(populations[0].photo_features.shape[1])
    start[:2] = 0.1, 0.8
    weights: Array = minimize(loss, start, jac=True, method="L-BFGS-B").x
    return weights
