"""CPU time: to train 50 people, and to score and fuse one frame."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from edge_runtime.bundle.networks import Network, Networks
from edge_runtime.fusion.ranking import Fusion, Ranking
from edge_runtime.methods.method import Method
from edge_runtime.methods.subspace import BUILTIN_METHODS, Subspace
from edge_runtime.vision.face import Face
from edge_runtime.vision.warp import align
from training.assemble import fit_stage
from training.methods.registry import builtin_trainer
from training.models import network_graphs
from training.research.experiments import bench
from training.research.experiments.protocols import DataSets, Shot
from training.research.experiments.report import Report, Table


def cost(data: DataSets, models: Path | None) -> Report:
    trial, rows = data.talking, []
    shots = [shot for video in trial.videos[:10] for shot in video.shots]
    for name in BUILTIN_METHODS:
        start = time.process_time()
        trainer = builtin_trainer(name, "yunet", {})
        samples = bench.describe(trainer, trial)
        contents = fit_stage(trainer, samples)
        fusion = Fusion(bench.fusion_contents(trial, name, **bench.ALL_WEIGHTS))
        fitted = time.process_time()
        trainer.stranger_scores(samples, [])
        calibrated = time.process_time()
        frame = partial(_frame, Subspace(contents, Networks()), fusion, fusion(), fusion.new_gate())
        times = fitted - start, calibrated - fitted, _milliseconds(frame, shots)
        rows.append([name, *(f"{value:.1f}" for value in times)])
    embedder = Network(network_graphs("embedder", models)["embedder.int8.onnx"])
    embedding = _milliseconds(
        lambda s: embedder(face=align(s.image, s.face.landmarks)[None]), shots
    )
    rows.append(["One SFace embedding", "", "", f"{embedding:.1f}"])
    headings = ["", "Fit and export (s)", "Calibrate (s)", "A frame, all weights on (ms)"]
    return Report([Table(f"CPU time with {len(trial.photos)} people", headings, rows)])


def _frame(
    method: Method, fusion: Fusion, ranking: Ranking, gate: Callable[[Face], bool], shot: Shot
) -> None:
    gate(shot.face)
    ranking.add(fusion.frame_posterior(shot.image, shot.face, method.read(shot.image, shot.face)))


def _milliseconds(work: Callable[[Shot], object], shots: list[Shot]) -> float:
    start = time.process_time()
    for shot in shots:
        work(shot)
    return 1000 * (time.process_time() - start) / len(shots)
