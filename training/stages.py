"""The stages that a choice of method, localizer and settings comes to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from edge_runtime.arrays import Array, Arrays
from edge_runtime.bundle.manifest import LocalizerName
from edge_runtime.bundle.networks import Network
from edge_runtime.errors import FacelatchError
from edge_runtime.methods.subspace import BUILTIN_METHODS
from edge_runtime.vision.face import Face
from edge_runtime.vision.haar import Haar
from edge_runtime.vision.yunet import YuNet
from training.calibration.conformal import calibrate_conformal
from training.calibration.cosine import Faces, calibrate_cosine
from training.calibration.result import Calibrated
from training.enrolment.faces import Finder
from training.enrolment.identity import Signatures
from training.enrolment.reading import Photo
from training.methods.base import Fitted, Sample
from training.methods.sface import SFaceTrainer
from training.models import ModelUnavailableError, models_folder, network_graphs

if TYPE_CHECKING:
    from training.methods.builtin import BuiltinTrainer
    from training.methods.fusion import FusionTrainer

METHODS = ("sface", *BUILTIN_METHODS)


@dataclass(frozen=True)
class Choices:
    method: str = "sface"
    # None: YuNet for sface, Haar for the others.
    localizer: LocalizerName | None = None
    models: str | Path | None = None
    # The papers' settings by name, as docs/papers.md lists them.
    settings: Mapping[str, object] = field(default_factory=dict)


class Stages:
    def __init__(self, choices: Choices) -> None:
        if choices.method not in METHODS:
            raise FacelatchError(f"No method {choices.method!r}. Choose {', '.join(METHODS)}.")
        is_sface = choices.method == "sface"
        self.localizer: LocalizerName = choices.localizer or ("yunet" if is_sface else "haar")
        models = models_folder(choices.models)
        self.notes: list[str] = []
        self.fusion: FusionTrainer | None = None
        self.method: SFaceTrainer | BuiltinTrainer
        if choices.settings or not is_sface:
            # scikit-learn takes longer to import than a small training takes to run.
            from training.methods import builtin, fusion

            known = fusion.SETTING_NAMES | (frozenset() if is_sface else builtin.SETTING_NAMES)
            _require_known(choices, known)
            self.fusion = fusion.fusion_trainer(choices.method, self.localizer, choices.settings)
        self._fusion_reads = self.fusion if self.fusion and self.fusion.needs_photos else None
        if is_sface:
            self.method = SFaceTrainer(models, per_photo=self._fusion_reads is not None)
        else:
            self.method = builtin.builtin_trainer(choices.method, self.localizer, choices.settings)
        self._graphs = {} if self.localizer == "haar" else network_graphs("detector", models)
        try:
            # A training that needs no download makes none.
            self._graphs |= network_graphs("liveness", models, is_sface or bool(self._graphs))
        except ModelUnavailableError as error:
            self.notes.append(
                "The bundle has no liveness model, so it recognizes and logs, but opens a door "
                f"only where liveness is turned off. To add it, put {error.url} in the folder "
                "that --models names."
            )

    @property
    def recipe(self) -> str:
        """All that a described face depends on."""
        return f"{type(self.method).__name__} {self.localizer} {self._fusion_reads is not None}"

    @property
    def signatures(self) -> Signatures | None:
        return self.method.signatures if isinstance(self.method, SFaceTrainer) else None

    def new_finder(self) -> Finder:
        detector = self._graphs.get("detector.onnx")
        return Finder(YuNet(Network(detector)) if detector else Haar(), self._describe)

    def fit(self, photos: Mapping[str, list[Photo]]) -> list[Fitted]:
        samples = _samples(photos)
        fused = [self.fusion.fit(samples)] if self.fusion else []
        return [Fitted(graphs=self._graphs), self.method.fit(samples), *fused]

    def calibrate(
        self, photos: Mapping[str, list[Photo]], strangers: Mapping[str, list[Photo]], rate: float
    ) -> Calibrated:
        method, samples = self.method, _samples(photos)
        if not isinstance(method, SFaceTrainer):
            scores = method.stranger_scores(samples, _samples(strangers))
            return calibrate_conformal(scores, len(photos), rate)
        described = [sample.features for sample in samples]
        faces = Faces(
            np.array([sample.person for sample in samples]),
            method.signatures(described),
            method.templates(described),
            np.array([features["poor"] for features in described]),
        )
        outsiders = {name: method.signatures(_features(own)) for name, own in strangers.items()}
        return calibrate_cosine(list(photos), faces, outsiders, rate)

    def _describe(self, image: Array, face: Face) -> Arrays:
        extra = self._fusion_reads.describe(image, face) if self._fusion_reads else {}
        return self.method.describe(image, face) | extra


def _require_known(choices: Choices, known: frozenset[str]) -> None:
    for name in choices.settings.keys() - known:
        close = get_close_matches(name, known, 1)
        advice = f"Did you mean {close[0]}?" if close else f"It has {', '.join(sorted(known))}."
        raise FacelatchError(f"The method {choices.method} has no setting {name!r}. {advice}")


def _features(photos: Sequence[Photo]) -> list[Arrays]:
    return [photo.features for photo in photos]


def _samples(photos: Mapping[str, list[Photo]]) -> list[Sample]:
    return [Sample(i, photo.features) for i, own in enumerate(photos.values()) for photo in own]
