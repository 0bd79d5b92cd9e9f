"""The methods that training offers, and each one's trainers.

The papers' trainers are imported on use: scikit-learn takes longer to import than a small
training takes to run.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING

from edge_runtime.bundle.manifest import LocalizerName
from edge_runtime.errors import FacelatchError
from training.methods.base import MethodTrainer, override
from training.methods.sface import SFaceTrainer

if TYPE_CHECKING:
    from training.methods.builtin import BuiltinTrainer
    from training.methods.fusion import FusionTrainer

Given = Mapping[str, object]


@dataclass(frozen=True)
class Choices:
    method: str = "sface"
    # None: YuNet for sface, Haar for the others.
    localizer: LocalizerName | None = None
    models: str | Path | None = None
    # The papers' settings by name, as docs/method/papers.md lists them.
    settings: Given = field(default_factory=dict)


Trainers = tuple[MethodTrainer, "FusionTrainer | None"]


@dataclass(frozen=True)
class Preset:
    """What a method's name stands for."""

    trainers: Callable[[Choices, LocalizerName, Path | None], Trainers]
    localizer: LocalizerName
    downloads: bool
    # Where it differs from the defaults of `BuiltinSettings` and `FusionTraining`.
    settings: Given


def _sface(choices: Choices, localizer: LocalizerName, models: Path | None) -> Trainers:
    if not choices.settings:
        return SFaceTrainer(models), None
    from training.methods import fusion

    _require_known(choices, fusion.SETTING_NAMES)
    fused = fusion_trainer(choices.method, localizer, choices.settings)
    return SFaceTrainer(models, per_photo=fused.needs_photos), fused


def _builtin(choices: Choices, localizer: LocalizerName, models: Path | None) -> Trainers:
    from training.methods import builtin, fusion

    _require_known(choices, fusion.SETTING_NAMES | builtin.SETTING_NAMES)
    chosen = choices.method, localizer, choices.settings
    return builtin_trainer(*chosen), fusion_trainer(*chosen)


# Its expression and pose weights admit no more residents, and cost a flow field for each frame.
_FIRST_PAPER = {"reject_outliers": True}
_SECOND_PAPER = {
    "areas": 1,
    "dimensions": 9,
    "components": 1,
    "warps": 8,
    "mixture_per": "person",
    "covariance_rank": 144,
    "fusion": "filter",
}
METHODS = {
    "sface": Preset(_sface, "yunet", True, {"areas": 1}),
    "pca": Preset(_builtin, "haar", False, _FIRST_PAPER),
    "ica": Preset(_builtin, "haar", False, _FIRST_PAPER),
    "lda": Preset(_builtin, "haar", False, _FIRST_PAPER),
    "2dlda": Preset(_builtin, "haar", False, _SECOND_PAPER),
}


def builtin_trainer(method: str, localizer_name: str, settings: Given) -> "BuiltinTrainer":
    from training.methods.builtin import BuiltinSettings, BuiltinTrainer

    chosen = override(BuiltinSettings(), {**METHODS[method].settings, **settings})
    return BuiltinTrainer(method, localizer_name, chosen)


def fusion_trainer(method: str, localizer_name: str, settings: Given) -> "FusionTrainer":
    from training.methods.builtin import BuiltinSettings
    from training.methods.fusion import FusionTrainer, FusionTraining

    chosen = {**METHODS[method].settings, **settings}
    n_areas = override(BuiltinSettings(), chosen).areas
    return FusionTrainer(override(FusionTraining(), chosen), n_areas, localizer_name)


def _require_known(choices: Choices, known: frozenset[str]) -> None:
    for name in choices.settings.keys() - known:
        close = get_close_matches(name, known, 1)
        advice = f"Did you mean {close[0]}?" if close else f"It has {', '.join(sorted(known))}."
        raise FacelatchError(f"The method {choices.method} has no setting {name!r}. {advice}")
