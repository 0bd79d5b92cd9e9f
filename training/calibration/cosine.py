"""Thresholds for `sface`: the shipped tail, plus how much each resident resembles strangers.

With o the cohort's offset, strangers' cos(photo, template) - o(photo) - o(template) has about one
tail whoever lives there. The door subtracts o(photo), and the threshold holds o(template).
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from edge_runtime.arrays import Array, unit
from edge_runtime.bundle.manifest import Calibration
from edge_runtime.decision.evidence import FIRST_LOOKS_SHARE
from edge_runtime.methods.method import first_few, sum_by_person
from edge_runtime.methods.sface import Cohort
from training.calibration.result import Calibrated, one_in, rounded_up
from training.shipped.strangers import Strangers, load_shipped

# Room for people unlike the shipped ones, and for the several tries that a visit's frames give.
_SAFETY = 3.0
# Relatives score far above strangers, so no household gets a lower threshold than this many would.
_LEAST_RESIDENTS = 20
# We extrapolate this many decades past the data at most.
_MOST_DECADES = 5
# Scores between two residents spread by this much, so a few pairs say little about their camera.
_PAIR_SPREAD = 0.09
# Two templates are one person or twins at this score, and at this cosine whatever their offsets.
_SAME_PERSON = 0.6
_SAME_FACE = 0.8
# A threshold this far above the usual refuses its owner several times as often.
_HARD_ABOVE = 0.08
_SAMPLED_PEOPLE = 400
_CHUNK = 1024
_NOTES = 20


@dataclass(frozen=True)
class Faces:
    """Photos, sorted by person. Both arrays are (n_photos, 128)."""

    owners: Array
    signatures: Array
    # What each photo adds to its person's template.
    parts: Array

    @property
    def templates(self) -> Array:
        return unit(sum_by_person(self.parts, self.owners))


def calibrate_cosine(
    names: Sequence[str], faces: Faces, strangers: Mapping[str, Array], false_accept: float
) -> Calibrated:
    """`strangers` holds the (n, 128) signatures of each of the user's own strangers."""
    shipped = load_shipped()
    per_comparison = FIRST_LOOKS_SHARE / _SAFETY / len(names)
    supported = rounded_up(shipped.rates[-1] / 10**_MOST_DECADES / per_comparison)
    rate = max(false_accept, supported) * per_comparison
    templates = faces.templates
    offsets = shipped.cohort.offsets(templates)
    general = shipped.score_at(rate)
    # Faces with a common part m score m + (1 - m) c, where they would have scored c.
    shared = _shared_likeness(templates, offsets) * (1 - general)
    usual = max(general + shared, shipped.score_at(rate * len(names) / _LEAST_RESIDENTS))
    thresholds = usual + offsets
    lookalike_groups, notes = _look_alikes(names, templates, offsets, usual)
    notes += _clear_strangers(names, templates, strangers, thresholds, shipped)

    own, others = _photo_scores(faces, shipped.cohort)
    hard = _hard_to_recognize(names, faces.owners, own, thresholds, offsets)
    calibration = Calibration(
        false_accept, supported, shipped.score_per_decade, _basis(shipped, rate, usual - general)
    )
    own = own[np.isfinite(own)]
    return Calibrated(
        calibration, thresholds.astype(np.float32), lookalike_groups, others, own, notes, hard
    )


def _basis(shipped: Strangers, rate: float, raised: float) -> str:
    measured = shipped.rates[-1]
    how = f"extrapolated by a factor of {measured / rate:,.0f}" if rate < measured else "within it"
    return (
        f"A cohort of {shipped.people:,} people from LFW, FIW and UTKFace, whose worst group is "
        f"measured down to {one_in(measured)} comparisons. With a margin, this gallery needs "
        f"{one_in(rate)}, which is {how}."
        + f" Relatives and a shared camera raise the threshold by {raised:.2f}."
        * (raised >= 0.005)
    )


def _shared_likeness(templates: Array, offsets: Array) -> float:
    """How much the residents resemble each other beyond what the cohort explains.

    A camera unlike any in the cohort raises every score, a stranger's too.
    """
    step = -(-len(templates) // _SAMPLED_PEOPLE)
    templates, offsets = templates[::step], offsets[::step]
    cosines = templates @ templates.T
    scores = (cosines - offsets - offsets[:, None])[np.triu(cosines < _SAME_FACE, 1)]
    if not scores.size:
        return 0.0
    return max(float(np.median(scores) - _PAIR_SPREAD / np.sqrt(scores.size)), 0.0)


def _photo_scores(faces: Faces, cohort: Cohort) -> tuple[Array, Array]:
    """Each photo against its owner's other photos (NaN if none), and some against other people."""
    owners, signatures = faces.owners, faces.signatures
    sums, offsets = sum_by_person(faces.parts, owners), cohort.offsets(signatures)
    own = (signatures * unit(sums[owners] - faces.parts)).sum(axis=1) - offsets
    own[np.bincount(owners)[owners] == 1] = np.nan
    people = np.arange(len(sums))[:: -(-len(sums) // _SAMPLED_PEOPLE)]
    # Three photos each, so that one person's long clip does not speak for the site.
    some = np.isin(owners, people) & first_few(owners, 3)
    others = signatures[some] @ unit(sums[people]).T - offsets[some, None]
    return own, others[owners[some, None] != people]


def _hard_to_recognize(
    names: Sequence[str], owners: Array, own: Array, thresholds: Array, offsets: Array
) -> dict[str, str]:
    counts = np.bincount(owners)
    refused = np.bincount(owners, own <= thresholds[owners])
    hard = {}
    for person in np.lexsort((-offsets, -refused / counts)).tolist():
        if offsets[person] > _HARD_ABOVE:
            hard[names[person]] = (
                "Their photos resemble many strangers, as happens with young children and with "
                "dim, blurred or side-lit pictures, so they must match more closely. Add sharp, "
                "evenly lit, recent photos, best from the door's camera, and keep a key for them."
            )
        elif counts[person] > 2 and 2 * refused[person] > counts[person]:
            hard[names[person]] = (
                f"The door would refuse {refused[person]:.0f} of their {counts[person]} photos if "
                "it knew only the others. Add recent photos, best from the door's camera."
            )
    return hard


def _look_alikes(
    names: Sequence[str], templates: Array, offsets: Array, usual: float
) -> tuple[Array, list[str]]:
    lookalike_groups, notes = np.arange(len(names), dtype=np.int32), []
    for first, second, cosine in _pairs_above(templates, offsets, min(usual, _SAME_PERSON)):
        if lookalike_groups[first] == lookalike_groups[second]:
            continue
        lookalike_groups[lookalike_groups == lookalike_groups[second]] = lookalike_groups[first]
        what = "look alike"
        if cosine >= min(_SAME_PERSON + max(offsets[first] + offsets[second], 0), _SAME_FACE):
            what = "seem to be one person under two names, or twins"
        notes.append(
            f"{names[first]} and {names[second]} {what} (similarity {cosine:.2f}). Where the door "
            "cannot tell them apart, it names neither and opens only if both may enter."
        )
    more = [f"{len(notes) - _NOTES} more pairs look alike."] * (len(notes) > _NOTES)
    return lookalike_groups, notes[:_NOTES] + more


def _pairs_above(
    templates: Array, offsets: Array, score: float
) -> Iterator[tuple[int, int, float]]:
    for start in range(0, len(templates), _CHUNK):
        rows = slice(start, start + _CHUNK)
        cosines = templates[rows] @ templates[start:].T
        limits = np.minimum(score + offsets[rows, None] + offsets[start:], _SAME_FACE)
        for row, column in np.argwhere(cosines >= limits).tolist():
            if row < column:
                yield start + row, start + column, float(cosines[row, column])


def _clear_strangers(
    names: Sequence[str],
    templates: Array,
    strangers: Mapping[str, Array],
    thresholds: Array,
    shipped: Strangers,
) -> list[str]:
    """Raise `thresholds` a decade above every stranger whom the user showed us."""
    notes = []
    for label, signatures in strangers.items():
        scores = signatures @ templates.T - shipped.cohort.offsets(signatures)[:, None]
        reached = scores.max(axis=0)
        notes += [
            f"The stranger {label} would have passed for {names[person]}, whose threshold is "
            "raised to keep them out. If they are one person, take them out of the strangers."
            for person in np.flatnonzero(reached > thresholds).tolist()
        ]
        np.maximum(thresholds, reached + shipped.score_per_decade, out=thresholds)
    return notes
