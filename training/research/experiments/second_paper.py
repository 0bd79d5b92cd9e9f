"""Table 2 of the second paper: frames named correctly while ten people turn their heads."""

from collections.abc import Sequence
from typing import Any

from edge_runtime.arrays import Array
from training.methods.registry import METHODS
from training.research.experiments import bench
from training.research.experiments.bench import Run
from training.research.experiments.protocols import DataSets, Trial
from training.research.experiments.report import Report, Table

Scores = list[list[list[Array]]]


def likelihoods(trials: Sequence[Trial], projection: str) -> Scores:
    """Eq. 4 in nine dimensions, for each frame of each video of each trial."""
    settings = METHODS["2dlda"].settings
    return [bench.score(bench.enrol(t, projection, **settings), t) for t in trials]


def filtered(trials: Sequence[Trial], scores: Scores, **settings: Any) -> list[Run]:
    runs = []
    for trial, own in zip(trials, scores, strict=True):
        fusion = bench.fusion_for(trial, "2dlda", pose_clusters="kmeans", **settings)
        runs += bench.fuse(fusion, trial, own)
    return runs


def table_2(data: DataSets) -> Report:
    trials = data.head_turns
    scores = {name: likelihoods(trials, name) for name in ("2dlda", "pca")}

    def runs(likelihood: str, **settings: Any) -> list[Run]:
        return filtered(trials, scores[likelihood], **settings)

    full = runs("2dlda")
    columns = {
        "2DLDA+2DLDA": (full, bench.running_rate),
        "Without transition": (full, _still_rate),
        "PCA+2DLDA": (runs("pca"), bench.running_rate),
        "PCA+PCA": (runs("pca", pose_features="pca"), bench.running_rate),
    }
    rows: list[list[str | float]] = [
        [str(person + 1)]
        + [rate([run for run in own if run.person == person]) for own, rate in columns.values()]
        for person in range(len(trials[0].photos))
    ]
    rows.append(["Mean", *(rate(own) for own, rate in columns.values())])
    n_frames = sum(len(run.stills) for run in full)
    title = f"Table 2 (Pointing'04), % of {n_frames} frames named correctly"
    variants: list[list[str | float]] = [
        [f"kernel_width={width}", bench.running_rate(runs("2dlda", kernel_width=width))]
        for width in (0.5, 2, 3, 100)
    ]
    variants.append(["fusion=weighted", bench.running_rate(runs("2dlda", fusion="weighted"))])
    return Report([
        Table(title, ["Person", *columns], rows),
        Table("2DLDA+2DLDA with other settings", ["Setting", "% of frames"], variants),
    ])  # fmt: skip


def _still_rate(runs: Sequence[Run]) -> float:
    return float(bench.still_curve(runs)[0])
