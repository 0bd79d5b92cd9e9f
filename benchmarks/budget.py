"""Whether the budget holds over many random galleries.

A rate of 1 in 10,000 needs far more visits than can be played, so each photo is embedded once and
each gallery is calibrated by the product's own code. A visit counts as admitted when its photo is
over a threshold, which is when the sequential rule admits a visit that shows only that photo.
"""

from collections import Counter

import numpy as np

from benchmarks.galleries import Photos
from edge_runtime.arrays import unit
from edge_runtime.methods.method import first_few, sum_by_person
from training.calibration.cosine import Faces, calibrate_cosine
from training.enrolment.faces import Finder
from training.evaluation.summary import Rate
from training.methods.sface import SFaceTrainer
from training.models import localizer_for
from training.research.rebuild import is_for_tuning
from training.train import DEFAULT_FALSE_ACCEPT

# (residents, galleries)
_TRIALS = ((5, 1000), (60, 300), (500, 100))


def report(lfw: Photos) -> None:
    trainer = SFaceTrainer(None)
    finder = Finder(localizer_for("yunet", None), trainer.describe)
    found = [
        [face for photo in own for face in finder.in_file(photo).faces] for own in lfw.values()
    ]
    described = [face for own in found for face in own]
    owners = np.repeat(np.arange(len(found)), [len(own) for own in found])
    signatures, templates = trainer.signatures(described), trainer.templates(described)
    poor = np.array([face["poor"] for face in described])
    enrolling = first_few(owners, 3)
    everyone = list(lfw)
    held_out = np.array([not is_for_tuning(name) for name in everyone])
    # Random galleries meet the same few pairs again and again, so each comparison that the
    # shipped statistics have not seen also counts once.
    whole, people = unit(sum_by_person(templates[enrolling], owners[enrolling])), np.unique(owners)
    unseen = (owners[:, None] != people) & (held_out[owners][:, None] | held_out[people])
    comparisons = (signatures @ whole.T)[unseen]
    random = np.random.default_rng(0)
    print("\n| Residents | Galleries | Strangers admitted | Budget | Commonest pair |", end="")
    print(" Own photos admitted | Unseen comparisons: over, allowed |")
    print("|---" * 7 + "|")
    for size, galleries in _TRIALS:
        # People with three photos, and for the largest size those with fewer too.
        counts = np.bincount(owners, minlength=len(found))
        pool = np.flatnonzero(held_out & (counts >= (3 if size < 100 else 1)))
        strangers, residents, typical = [], [], []
        pairs: Counter[str] = Counter()
        for _ in range(galleries):
            chosen = np.sort(random.choice(pool, size, replace=False))
            inside = np.isin(owners, chosen)
            outside = ~inside & held_out[owners]
            rows, person = inside & enrolling, np.searchsorted(chosen, owners)
            faces = Faces(person[rows], signatures[rows], templates[rows], poor[rows])
            names = [everyone[index] for index in chosen]
            thresholds = calibrate_cosine(names, faces, {}, DEFAULT_FALSE_ACCEPT).thresholds
            typical.append(np.median(thresholds))
            gallery = unit(sum_by_person(faces.templates, faces.owners))
            over = signatures @ gallery.T > thresholds
            strangers += over[outside].any(axis=1).tolist()
            for visitor, resident in np.argwhere(over & outside[:, None]):
                pairs[" and ".join(sorted((everyone[owners[visitor]], names[resident])))] += 1
            residents += over[inside & ~enrolling, person[inside & ~enrolling]].tolist()
        wrong, right = Rate.of(strangers), Rate.of(residents)
        commonest = "".join(f"{pair}: {count}" for pair, count in pairs.most_common(1))
        allowed = len(comparisons) * DEFAULT_FALSE_ACCEPT / size
        print(
            f"| {size} | {galleries} | {wrong.count} of {wrong.total:,} "
            f"| {wrong.total * DEFAULT_FALSE_ACCEPT:.0f} | {commonest} | {right.rate:.1%} "
            f"| {(comparisons > np.median(typical)).sum()}, {allowed:.1f} |"
        )
