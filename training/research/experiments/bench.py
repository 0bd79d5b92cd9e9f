"""Running a trial through the device's own scoring and fusion, and counting who was named."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from edge_runtime.arrays import Array
from edge_runtime.bundle.contents import Contents
from edge_runtime.bundle.networks import Networks
from edge_runtime.fusion.ranking import Fusion
from edge_runtime.fusion.rules import Voting
from edge_runtime.methods.method import Method
from edge_runtime.methods.subspace import Subspace
from training.assemble import fit_stage
from training.methods.base import Sample, Trainer
from training.methods.registry import builtin_trainer, fusion_trainer
from training.research.experiments.protocols import Trial, Video

# The first paper as it was published.
ALL_WEIGHTS = {"expression_weights": True, "pose_weights": True, "reject_outliers": True}


@dataclass(frozen=True, eq=False)
class Run:
    """One video's log-posteriors over people."""

    person: int
    stills: Array  # (n_frames, n_people): each frame alone, rejected or not
    running: Array  # (n_frames, n_people): the fusion after each frame
    votes: Array  # (n_people,): voting over the frames that were not rejected
    accepted: int
    # How many frames the early stop would have taken.
    frames_to_settle: int


def describe(trainer: Trainer, trial: Trial) -> list[Sample]:
    return [
        Sample(person, trainer.describe(shot.image, shot.face))
        for person, shots in enumerate(trial.photos)
        for shot in shots
    ]


def enrol(trial: Trial, method: str, **settings: Any) -> Method:
    trainer = builtin_trainer(method, "yunet", settings)
    return Subspace(fit_stage(trainer, describe(trainer, trial)), Networks())


def fusion_contents(trial: Trial, method: str, **settings: Any) -> Contents:
    trainer = fusion_trainer(method, "yunet", settings)
    trainer.pose_model = trial.pose_model or trainer.pose_model
    trainer.pose_classes = trial.pose_classes or trainer.pose_classes
    return fit_stage(trainer, describe(trainer, trial))


def fusion_for(trial: Trial, method: str, **settings: Any) -> Fusion:
    return Fusion(fusion_contents(trial, method, **settings))


def score(method: Method, trial: Trial) -> list[list[Array]]:
    """`Reading.scores` for each frame of each video."""
    return [[method.read(s.image, s.face).scores for s in video.shots] for video in trial.videos]


def fuse(fusion: Fusion, trial: Trial, scores: Sequence[Sequence[Array]]) -> list[Run]:
    return [_run(fusion, *pair) for pair in zip(trial.videos, scores, strict=True)]


def _run(fusion: Fusion, video: Video, scores: Sequence[Array]) -> Run:
    ranking, accepts = fusion(), fusion.new_gate()
    voting = Voting(len(ranking.log_posterior))
    stills, running, settled = [], [], []
    for shot, frame_scores in zip(video.shots, scores, strict=True):
        evidence = fusion.weigh(shot.standard, frame_scores)
        if accepts(shot.face):
            ranking.add(evidence)
            voting.add(evidence)
        stills.append(evidence.log_posterior)
        running.append(ranking.log_posterior)
        settled.append(ranking.settled)
    stop = settled.index(True) + 1 if any(settled) else len(settled)
    votes = voting.log_posterior
    return Run(video.person, np.array(stills), np.array(running), votes, ranking.frames, stop)


def cumulative_match(answers: Iterable[tuple[int, Array]]) -> Array:
    """The percentage of cases whose true person is within each rank.

    An answer is a true person with one or several rows of scores. A tie is shared out as if
    broken by lot.
    """
    curves = []
    for person, scores in answers:
        rows = np.atleast_2d(scores)
        true = rows[:, person, None]
        ahead, tied = (rows > true).sum(axis=1), (rows == true).sum(axis=1)
        ranks = np.arange(1, rows.shape[1] + 1)
        curves.append(np.clip((ranks - ahead[:, None]) / tied[:, None], 0, 1))
    curve: Array = 100 * np.concatenate(curves).mean(axis=0)
    return curve


def video_curve(runs: Iterable[Run]) -> Array:
    return cumulative_match((run.person, run.running[-1]) for run in runs)


def voting_curve(runs: Iterable[Run]) -> Array:
    return cumulative_match((run.person, run.votes) for run in runs)


def still_curve(runs: Iterable[Run]) -> Array:
    return cumulative_match((run.person, run.stills) for run in runs)


def running_rate(runs: Iterable[Run]) -> float:
    """The percentage of frames at which the fusion so far names the right person."""
    return float(cumulative_match((run.person, run.running) for run in runs)[0])
