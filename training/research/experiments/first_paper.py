"""Section 5 of the first paper: talking, occlusion, pose, and its closing cautions."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist

from edge_runtime.arrays import Array, unit
from edge_runtime.fusion.pose import interpolate_pose
from edge_runtime.methods.method import first_templates
from edge_runtime.methods.standard_face import TEXTURE_SIZE, texture
from training.methods.builtin import BuiltinSettings
from training.papers.poses import fit_pose_model, thumbnails_of
from training.papers.projections import fit_projection
from training.research.experiments import bench
from training.research.experiments.bench import Run
from training.research.experiments.protocols import (
    TILTS,
    DataSets,
    Shot,
    Trial,
    faces_and_shapes,
    occluded,
)
from training.research.experiments.report import Report, Table, plot_match_curves, plot_occlusion

PROJECTIONS = ("pca", "ica", "lda")
SIDES = range(10, 81, 10)
_HEADINGS = ["Video", "Voting", "Local still", "Global still"]
_POSE_FOLDS = 5


def talking(data: DataSets) -> Report:
    table, curves = compare("Talking (faces94)", [data.talking])
    return Report([table], {"talking.png": plot_match_curves(curves)})


def pose(data: DataSets) -> Report:
    level, curves = compare("Level sweeps to 45 degrees (Pointing'04)", data.sweeps(45, [0]))
    wide, _ = compare("Sweeps to 60 degrees at five tilts", data.sweeps(60, TILTS))
    return Report([level, wide, pose_error(data)], {"pose.png": plot_match_curves(curves)})


def time_gap(data: DataSets) -> Report:
    control, _ = compare("The same date (NUAA)", [data.same_date])
    return Report([compare("Another date (NUAA)", data.time_gap)[0], control])


def masks(data: DataSets) -> Report:
    return Report([compare("Masks, and other days (MFR2)", [data.masks])[0]])


def occlusion(data: DataSets, repeats: int) -> Report:
    trial = data.talking
    systems = {
        m: (bench.enrol(trial, m), bench.fusion_for(trial, m, **bench.ALL_WEIGHTS))
        for m in PROJECTIONS
    }
    measures = {
        "Video": bench.video_curve,
        "Voting": bench.voting_curve,
        "Still": bench.still_curve,
    }
    rates = {m: {label: np.zeros((len(SIDES), repeats)) for label in measures} for m in systems}
    for row, seed in np.ndindex(len(SIDES), repeats):
        covered = occluded(trial, SIDES[row], seed)
        for name, (method, fusion) in systems.items():
            runs = bench.fuse(fusion, covered, bench.score(method, covered))
            for label, measure in measures.items():
                rates[name][label][row, seed] = measure(runs)[0]
    rows = [
        [f"{name} {label.lower()}", *(f"{r.mean():.1f} ± {r.std():.1f}" for r in table)]
        for name, tables in rates.items()
        for label, table in tables.items()
    ]
    title = f"Black squares (faces94), rank 1 in %, mean and deviation of {repeats} repeats"
    table = Table(title, ["", *(f"{side} px" for side in SIDES)], rows)
    return Report([table], {"occlusion.png": plot_occlusion(SIDES, rates)})


def compare(title: str, trials: Sequence[Trial]) -> tuple[Table, dict[str, dict[str, Array]]]:
    """Figures 10 and 12: the method against voting, a local still and a global still."""
    curves, rows = {}, []
    for name in PROJECTIONS:
        runs: list[Run] = []
        for trial in trials:
            scores = bench.score(bench.enrol(trial, name), trial)
            runs += bench.fuse(bench.fusion_for(trial, name, **bench.ALL_WEIGHTS), trial, scores)
        whole = (answer for trial in trials for answer in global_stills(trial, name))
        found = [
            curve(runs) for curve in (bench.video_curve, bench.voting_curve, bench.still_curve)
        ]
        curves[name] = dict(zip(_HEADINGS, [*found, bench.cumulative_match(whole)], strict=True))
        stopped = ((run.person, run.running[run.frames_to_settle - 1]) for run in runs)
        frames = np.mean([run.frames_to_settle for run in runs])
        early = f"{bench.cumulative_match(stopped)[0]:.1f} after {frames:.1f} frames"
        rows.append([name, *(curve[0] for curve in curves[name].values()), early])
    n_frames, kept = sum(len(run.stills) for run in runs), sum(run.accepted for run in runs)
    title += (
        f", rank 1 in %: {len(trials[0].photos)} people, {len(runs)} videos, {n_frames} frames "
        f"({n_frames - kept} rejected)"
    )
    return Table(title, ["", *_HEADINGS, "Early stop"], rows), curves


def global_stills(trial: Trial, projection: str) -> list[tuple[int, Array]]:
    """The classical methods: the whole face, no model of errors, and the nearest photo."""

    def vectors(shots: Sequence[Shot]) -> Array:
        return unit(np.array([texture(shot.standard).ravel() for shot in shots]))

    owners = np.repeat(np.arange(len(trial.photos)), [len(own) for own in trial.photos])
    gallery = vectors([shot for own in trial.photos for shot in own])
    steps = fit_projection(projection, gallery, owners, BuiltinSettings().dimensions, TEXTURE_SIZE)
    # Bartlett's ICA faces are compared by cosine, eigenfaces and Fisherfaces by distance.
    metric = "cosine" if projection == "ica" else "euclidean"
    known, answers = steps.transform(gallery), []
    for video in trial.videos:
        distances = cdist(steps.transform(vectors(video.shots)), known, metric)
        answers.append((video.person, -np.minimum.reduceat(distances, first_templates(owners), 1)))
    return answers


def pose_error(data: DataSets) -> Table:
    """4.2's leave-one-pose-out test, on people that the eigenspaces were not fitted on."""
    people, _, pans, tilts = np.array(list(data.posed)).T
    faces, shapes = faces_and_shapes(list(data.posed.values()))
    left_out, with_all = np.zeros((2, len(faces)))
    for fold in range(_POSE_FOLDS):
        tested = people % _POSE_FOLDS == fold
        model = fit_pose_model(faces[~tested], shapes[~tested], pans[~tested])
        for index, pixels in zip(np.flatnonzero(tested), thumbnails_of(faces[tested]), strict=True):
            distances, others = model.distances(pixels), model.angles != pans[index]
            left_out[index] = interpolate_pose(distances[others], model.angles[others], 2)
            with_all[index] = interpolate_pose(distances, model.angles, 2)
    rows: list[list[str | float]] = []
    # The outermost poses cannot be interpolated.
    inner = np.abs(pans) < np.abs(pans).max()
    for label, chosen in {"Level": inner & (tilts == 0), "Five tilts": inner}.items():
        errors, angles = np.abs(left_out - pans)[chosen], pans[chosen]
        by_pose = [errors[angles == angle].mean() for angle in np.unique(angles)]
        # Only the two neighbours give an estimate within half a step of the pose left out.
        between = errors < 7.5
        rows.append([
            f"{label} ({len(errors)} faces)",
            f"{errors.mean():.2f} ± {np.std(by_pose):.2f}",
            f"{between.mean():.0%} at {errors[between].mean():.2f}",
            f"{1 - between.mean():.0%} at {errors[~between].mean():.2f}",
            f"{np.abs(with_all - pans)[chosen].mean():.2f}",
        ])  # fmt: skip
    headings = ["", "Pose left out", "Between its neighbours", "Elsewhere", "No pose left out"]
    return Table("Pose error in degrees, mean and deviation over poses", headings, rows)
