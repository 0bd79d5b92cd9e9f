"""One stage of the device, loaded straight from training."""

from collections.abc import Sequence

import numpy as np

from edge_runtime.bundle.contents import Contents
from edge_runtime.bundle.manifest import Calibration
from training.assemble import assemble
from training.calibration.result import Calibrated
from training.methods.base import Fitted, Sample, Trainer

_NEVER_GRANTS = Calibrated(Calibration(0, 1, 0, "none"), *np.empty((4, 0)))


def fit_stage(trainer: Trainer, samples: Sequence[Sample]) -> Contents:
    owners = Fitted(gallery={"owner": np.array([sample.person for sample in samples])})
    return assemble("research", "yunet", (), None, [owners, trainer.fit(samples)], _NEVER_GRANTS)
