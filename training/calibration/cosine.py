"""Thresholds for `sface`: the shipped tail, moved to fit this site's people and cameras."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from edge_runtime.arrays import Array, unit
from edge_runtime.bundle.manifest import Calibration
from edge_runtime.decision.evidence import FIRST_LOOKS_SHARE
from edge_runtime.methods.method import first_few, sum_by_person
from training.calibration.result import Calibrated, one_in, rounded_up
from training.shipped.strangers import Strangers, load_shipped

# The shipped tail ends on 20 comparisons, whose true rate may be this much higher (95% bound).
_SAFETY = 1.5
# We extrapolate this many decades past the data at most.
_MOST_DECADES = 4
# People of one household or office score about 0.1 against each other, where LFW's score 0.
# That belief counts as this many pairs of residents, for the mean and for the spread.
_PRIOR_MEAN = 0.1
_PRIOR_PAIRS_MEAN = 3
_PRIOR_PAIRS_SPREAD = 60
# What grey, dim or soft enrolment photos add to the threshold, at least.
_POOR_SHIFT = 0.1
# Templates this alike are one person or twins. They are no sample of strangers.
_SAME_PERSON = 0.6
_SAMPLED_PEOPLE = 400
_CHUNK = 1024
_NOTES = 20


@dataclass(frozen=True)
class Faces:
    """Photos, sorted by person. Both arrays are (n_photos, 128)."""

    owners: Array
    signatures: Array
    templates: Array
    poor: Array


def calibrate_cosine(
    names: Sequence[str], faces: Faces, strangers: Mapping[str, Array], false_accept: float
) -> Calibrated:
    """`strangers` holds the (n, 128) signatures of each of the user's own strangers."""
    shipped, count = load_shipped(), len(names)
    sums = sum_by_person(faces.templates, faces.owners)
    gallery = unit(sums)
    per_comparison = FIRST_LOOKS_SHARE / _SAFETY / count
    supported = rounded_up(shipped.rates[-1] / 10**_MOST_DECADES / per_comparison)
    rate = max(false_accept, supported) * per_comparison
    general = shipped.score_at(rate)

    others, pairs = _other_scores(gallery, faces, strangers)
    mean, ratio = _site_fit(shipped, others, pairs)
    poor_share = sum_by_person(faces.poor.astype(float), faces.owners) / np.bincount(faces.owners)
    thresholds = np.maximum(mean + ratio * general, general + _POOR_SHIFT * poor_share)
    per_decade = shipped.score_per_decade * ratio
    lookalike_groups, notes = _look_alikes(names, gallery, thresholds)
    notes += _clear_strangers(names, gallery, strangers, thresholds, per_decade)

    beyond = np.log10(shipped.rates[-1] / rate)
    basis = (
        f"{shipped.comparisons:,} comparisons among {shipped.people:,} people of LFW, which "
        f"measure rates down to {one_in(shipped.rates[-1])} comparisons. This gallery needs "
        f"{one_in(rate)}, which is "
        + (
            f"extrapolated by a factor of {10**beyond:,.1f}. "
            if beyond > 0
            else "within the data. "
        )
        + f"{pairs:,} pairs among this site's residents{' and strangers' * bool(strangers)} "
        f"raised the threshold by {mean + (ratio - 1) * general:.2f}."
    )
    left_out = unit(sums[faces.owners] - faces.templates)
    own = (faces.signatures * left_out).sum(axis=1)[np.bincount(faces.owners)[faces.owners] > 1]
    calibration = Calibration(false_accept, supported, per_decade, basis)
    return Calibrated(
        calibration, thresholds.astype(np.float32), lookalike_groups, others, own, notes
    )


def _other_scores(
    gallery: Array, faces: Faces, strangers: Mapping[str, Array]
) -> tuple[Array, int]:
    """Scores of photos against other people, and how many pairs of people they rest on."""
    people = np.arange(len(gallery))[:: -(-len(gallery) // _SAMPLED_PEOPLE)]
    # Three photos each, so that one person's long clip does not speak for the site.
    photos = np.isin(faces.owners, people) & first_few(faces.owners, 3)
    sampled = gallery[people]
    distinct = gallery[faces.owners[photos]] @ sampled.T < _SAME_PERSON
    probes = np.concatenate([faces.signatures[photos], *(s[:3] for s in strangers.values())])
    cosines = probes @ sampled.T
    distinct = np.vstack([distinct, cosines[len(distinct) :] < _SAME_PERSON])
    pairs = np.count_nonzero(sampled @ sampled.T < _SAME_PERSON) // 2
    return cosines[distinct], int(pairs) + len(strangers) * len(people)


def _site_fit(shipped: Strangers, scores: Array, pairs: int) -> tuple[float, float]:
    """The site's mean score, and its spread as a multiple of LFW's. Neither ever loosens."""
    mean, spread = (float(scores.mean()), float(scores.std())) if scores.size else (0.0, 0.0)
    mean = (pairs * mean + _PRIOR_PAIRS_MEAN * _PRIOR_MEAN) / (pairs + _PRIOR_PAIRS_MEAN)
    ratio = (pairs * spread / shipped.spread + _PRIOR_PAIRS_SPREAD) / (pairs + _PRIOR_PAIRS_SPREAD)
    return max(mean, 0), max(ratio, 1)


def _look_alikes(
    names: Sequence[str], gallery: Array, thresholds: Array
) -> tuple[Array, list[str]]:
    lookalike_groups, notes = np.arange(len(names), dtype=np.int32), []
    for first, second, cosine in _pairs_above(gallery, np.minimum(thresholds, _SAME_PERSON)):
        if lookalike_groups[first] == lookalike_groups[second]:
            continue
        lookalike_groups[lookalike_groups == lookalike_groups[second]] = lookalike_groups[first]
        what = "look alike"
        if cosine >= _SAME_PERSON:
            what = "seem to be one person under two names, or twins"
        notes.append(
            f"{names[first]} and {names[second]} {what} (similarity {cosine:.2f}). Where the door "
            "cannot tell them apart, it names neither and opens only if both may enter."
        )
    more = [f"{len(notes) - _NOTES} more pairs look alike."] * (len(notes) > _NOTES)
    return lookalike_groups, notes[:_NOTES] + more


def _pairs_above(gallery: Array, limits: Array) -> Iterator[tuple[int, int, float]]:
    for start in range(0, len(gallery), _CHUNK):
        cosines = gallery[start : start + _CHUNK] @ gallery.T
        for row, column in np.argwhere(cosines >= limits).tolist():
            if start + row != column:
                yield start + row, column, float(cosines[row, column])


def _clear_strangers(
    names: Sequence[str],
    gallery: Array,
    strangers: Mapping[str, Array],
    thresholds: Array,
    margin: float,
) -> list[str]:
    """Raise `thresholds` above every stranger whom the user showed us."""
    notes = []
    for label, signatures in strangers.items():
        reached = (signatures @ gallery.T).max(axis=0)
        notes += [
            f"The stranger {label} would have passed for {names[person]}, whose threshold is "
            "raised to keep them out. If they are one person, take them out of the strangers."
            for person in np.flatnonzero(reached > thresholds).tolist()
        ]
        np.maximum(thresholds, reached + margin, out=thresholds)
    return notes
