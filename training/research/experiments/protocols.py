"""Who is enrolled from which photos, and which videos test them. Faces are located once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from edge_runtime.arrays import Array
from edge_runtime.camera.recordings import is_photo, listing
from edge_runtime.errors import FacelatchError
from edge_runtime.fusion.outliers import face_shape
from edge_runtime.methods.standard_face import FACE_SIZE, LANDMARKS, standard_face
from edge_runtime.vision.face import Face, Localizer
from edge_runtime.vision.warp import similarity
from training.papers import poses
from training.papers.labelled import locate, posed_photos

_TALKERS = 50
_ENROLMENT_PHOTOS = 3
_HEAD_TURNERS = 10
_STEP = 15
TILTS = (-30, -15, 0, 15, 30)
# (pan, tilt): front, right, front, left, front, up, down, front, right-up, front, left-up, front.
_TOUR = [
    (0, 0), (60, 0), (-60, 0), (0, 0), (0, 30), (0, -30), (0, 0), (45, 30), (0, 0), (-45, 30),
    (0, 0),
]  # fmt: skip


@dataclass(frozen=True, eq=False)
class Shot:
    image: Array
    face: Face

    @property
    def standard(self) -> Array:
        return standard_face(self.image, self.face.landmarks)


@dataclass(frozen=True, eq=False)
class Video:
    person: int
    shots: list[Shot]


@dataclass(frozen=True, eq=False)
class Trial:
    """`photos` has a list for each person. The pose models, if given, never saw the videos."""

    photos: list[list[Shot]]
    videos: list[Video]
    pose_model: poses.PoseModel | None = None
    pose_classes: poses.PoseClasses | None = None

    def changed(self, change: Callable[[Shot], Shot]) -> "Trial":
        videos = [Video(video.person, list(map(change, video.shots))) for video in self.videos]
        return replace(self, videos=videos)


def faces_and_shapes(shots: Sequence[Shot]) -> tuple[Array, Array]:
    return np.array([s.standard for s in shots]), np.array([face_shape(s.face) for s in shots])


def occluded(trial: Trial, side: int, seed: int) -> Trial:
    """A black square of `side` pixels of the standard face, placed anew in each frame (5.3)."""
    random = np.random.default_rng([side, seed])
    square = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * (side - 1)

    def cover(shot: Shot) -> Shot:
        corner = random.integers(0, np.array(FACE_SIZE) - side, endpoint=True)
        back = cv2.invertAffineTransform(similarity(shot.face.landmarks, LANDMARKS))
        outline = np.rint((square + corner) @ back[:, :2].T + back[:, 2]).astype(np.int32)
        return Shot(cv2.fillConvexPoly(shot.image.copy(), outline, (0, 0, 0)), shot.face)

    return trial.changed(cover)


def mislocalized(trial: Trial, share: float = 0.4, deviation: float = 0.15) -> Trial:
    """In `share` of the frames, each landmark is off by about `deviation` of the face's size."""
    random = np.random.default_rng(0)

    def move(shot: Shot) -> Shot:
        if random.random() >= share:
            return shot
        error = random.normal(0, deviation * shot.face.size, (5, 2)).astype(np.float32)
        return Shot(shot.image, replace(shot.face, landmarks=shot.face.landmarks + error))

    return trial.changed(move)


class DataSets:
    """The folders below `root`, laid out as docs/method/papers.md says."""

    def __init__(self, root: Path, localizer: Localizer) -> None:
        self._root, self._localizer = root, localizer
        self.faceless: list[Path] = []

    @cached_property
    def talking(self) -> Trial:
        people = [self._shots(folder) for folder in self._people("faces94")[:_TALKERS]]
        return self._trial(
            "faces94",
            [shots[:_ENROLMENT_PHOTOS] for shots in people],
            [Video(person, shots[_ENROLMENT_PHOTOS:]) for person, shots in enumerate(people)],
        )

    @cached_property
    def time_gap(self) -> list[Trial]:
        """Each date in turn gives its first, middle and last frame, against the other dates."""
        people, trials = self._dated, []
        for turn in range(max(len(dict(sequences)) for sequences in people)):
            photos, videos = [], []
            for person, sequences in enumerate(people):
                dates = sorted(dict(sequences))
                date = dates[turn % len(dates)]
                shots = next(shots for other, shots in sequences if other == date)
                photos.append(_spread(shots))
                if turn < len(dates):
                    videos += [Video(person, shots) for other, shots in sequences if other != date]
            trials.append(self._trial("nuaa/live", photos, videos))
        return trials

    @cached_property
    def same_date(self) -> Trial:
        """The control of `time_gap`: the other frames of the sequences that were enrolled."""
        people = [min(sequences, key=lambda pair: pair[0])[1] for sequences in self._dated]
        photos = list(map(_spread, people))
        videos = [
            Video(person, [shot for shot in shots if shot not in photos[person]])
            for person, shots in enumerate(people)
        ]
        return self._trial("nuaa/live", photos, videos)

    @cached_property
    def _dated(self) -> list[list[tuple[str, list[Shot]]]]:
        return [
            [(path.name[-2:], self._shots(path)) for path in _folders(folder)]
            for folder in self._people("nuaa/live")
        ]

    @cached_property
    def masks(self) -> Trial:
        people = self._people("mfr2")
        return self._trial(
            "mfr2",
            [self._shots(folder, "clear") for folder in people],
            [Video(index, self._shots(folder, "masked")) for index, folder in enumerate(people)],
        )

    @cached_property
    def posed(self) -> dict[tuple[int, int, int, int], Shot]:
        """Pointing'04 by (person, series, pan, tilt); people count from 0, series from 1."""
        shots = {}
        for person, folder in enumerate(self._people("pointing04")):
            for photo in posed_photos(folder):
                series = 2 if photo.path.name[len("person00") :].startswith("2") else 1
                if (
                    abs(photo.pan) <= 60
                    and photo.tilt in TILTS
                    and (shot := self._shot(photo.path))
                ):
                    shots[person, series, photo.pan, photo.tilt] = shot
        if len(shots) < _HEAD_TURNERS * 90:
            raise FacelatchError(
                f"{self._root / 'pointing04'}: has only {len(shots)} usable faces. "
                "Unpack the whole set there."
            )
        return shots

    def sweeps(self, most_pan: int, tilts: Sequence[int]) -> list[Trial]:
        """Three photos of one series at pan 0, against left-to-right sweeps of the other."""
        trials = []
        people = range(1 + max(key[0] for key in self.posed))
        pans = range(-most_pan, most_pan + 1, _STEP)
        for series in (1, 2):
            photos = [self._at(p, series, [(0, -15), (0, 0), (0, 15)]) for p in people]
            videos = [
                Video(person, self._at(person, 3 - series, [(pan, tilt) for pan in pans]))
                for person in people
                for tilt in tilts
            ]
            trials.append(self._with_pose_models(self._trial("pointing04", photos, videos), series))
        return trials

    @cached_property
    def head_turns(self) -> list[Trial]:
        """Ten people enrolled on a whole series, touring the seven poses in the other."""
        path = [_TOUR[0]]
        for start, end in pairwise(np.array(_TOUR)):
            steps = np.linspace(start, end, np.abs(end - start).max() // _STEP + 1)[1:]
            path += [(pan, tilt) for pan, tilt in np.rint(steps / _STEP).astype(int) * _STEP]
        grid = [(pan, tilt) for tilt in TILTS for pan in range(-60, 61, _STEP)]
        trials = []
        for series in (1, 2):
            photos = [self._at(person, series, grid) for person in range(_HEAD_TURNERS)]
            videos = [Video(p, self._at(p, 3 - series, path)) for p in range(_HEAD_TURNERS)]
            trials.append(self._with_pose_models(self._trial("pointing04", photos, videos), series))
        return trials

    def _with_pose_models(self, trial: Trial, series: int) -> Trial:
        """The shipped models have seen both series, so fit others on the enrolment series."""
        keys = [key for key in self.posed if key[1] == series]
        faces, shapes = faces_and_shapes([self.posed[key] for key in keys])
        _, _, pans, tilts = np.array(keys).T
        return replace(
            trial,
            pose_model=poses.fit_pose_model(faces, shapes, pans),
            pose_classes=poses.fit_shared_classes(faces, pans, tilts),
        )

    def _at(self, person: int, series: int, angles: Sequence[tuple[int, int]]) -> list[Shot]:
        keys = ((person, series, pan, tilt) for pan, tilt in angles)
        return [self.posed[key] for key in keys if key in self.posed]

    def _people(self, name: str) -> list[Path]:
        return _folders(self._root / name)

    def _trial(self, name: str, photos: list[list[Shot]], videos: list[Video]) -> Trial:
        if len(photos) < 2 or not all(photos) or not videos or not all(v.shots for v in videos):
            raise FacelatchError(
                f"{self._root / name}: has too few people, or one with no face to enrol or to "
                "test. Lay it out as docs/method/papers.md says."
            )
        return Trial(photos, videos)

    def _shots(self, folder: Path, prefix: str = "") -> list[Shot]:
        paths = (p for p in listing(folder) if is_photo(p) and p.name.startswith(prefix))
        return [shot for shot in map(self._shot, paths) if shot]

    def _shot(self, path: Path) -> Shot | None:
        image, face = locate(self._localizer, path)
        if face is None:
            self.faceless.append(path)
            return None
        left, top = np.maximum(face.centre - face.size, 0).astype(int)
        right, bottom = (face.centre + face.size).astype(int)
        return Shot(image[top:bottom, left:right].copy(), face.moved(1, (-left, -top)))


def _spread(shots: list[Shot]) -> list[Shot]:
    return shots[:1] + shots[len(shots) // 2 :][:1] + shots[-1:]


def _folders(folder: Path) -> list[Path]:
    found = [path for path in listing(folder) if path.is_dir()]
    if not found:
        raise FacelatchError(
            f"{folder}: holds no folders. Lay it out as docs/method/papers.md says."
        )
    return found
