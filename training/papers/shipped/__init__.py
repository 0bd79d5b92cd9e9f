"""Small models fitted on public sets, and the same files as `facelatch refit` writes them.

pose.npz and pose_classes.npz: Pointing'04 (Gourier, Hall and Crowley, 2004).
localization_*.npz: BioID (Jesorsky, Kirchberg and Frischholz, 2001).
"""

import zipfile
from pathlib import Path
from typing import TypeVar

import numpy as np

from edge_runtime.bundle.contents import unpack_arrays
from edge_runtime.errors import FacelatchError
from training.papers.localization import LocalizationError
from training.papers.poses import PoseClasses, PoseModel

FOLDER = Path(__file__).parent
Model = TypeVar("Model", LocalizationError, PoseModel, PoseClasses)


def load_localization_error(localizer: str, path: str = "") -> LocalizationError:
    return _load(
        LocalizationError, path or FOLDER / f"localization_{localizer}.npz", "localization"
    )


def load_pose_model(path: str = "") -> PoseModel:
    return _load(PoseModel, path or FOLDER / "pose.npz", "pose")


def load_pose_classes(path: str = "") -> PoseClasses:
    return _load(PoseClasses, path or FOLDER / "pose_classes.npz", "pose-classes")


def _load(kind: type[Model], path: str | Path, command: str) -> Model:
    advice = f"Make one with 'facelatch refit {command}'."
    try:
        arrays = unpack_arrays(Path(path).expanduser().read_bytes())
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise ValueError
        return kind(**arrays)
    except OSError as error:
        raise FacelatchError(f"{path}: cannot be read ({error.strerror}). {advice}") from error
    except (ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise FacelatchError(f"{path}: is not a {command} model. {advice}") from error
