"""`facelatch reproduce`: the two papers' experiments on public data."""

import argparse
from collections.abc import Callable
from pathlib import Path

import cv2
from threadpoolctl import threadpool_limits

from edge_runtime.command_line import say
from edge_runtime.errors import FacelatchError
from edge_runtime.files import write_atomically
from training.models import fetch, localizer_for
from training.research.experiments import ablation, cost, first_paper, second_paper
from training.research.experiments.protocols import DataSets
from training.research.experiments.report import Report

# The folders below DATA that each experiment reads.
_NEEDS = {
    "talking": ["faces94"],
    "occlusion": ["faces94"],
    "pose": ["pointing04"],
    "table2": ["pointing04"],
    "time-gap": ["nuaa/live"],
    "masks": ["mfr2"],
    "ablation": ["faces94", "pointing04", "nuaa/live", "mfr2"],
    "departures": ["pointing04", "mfr2"],
    "cost": ["faces94"],
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=Path, help="the folder that holds the data sets")
    parser.add_argument(
        "--out", type=Path, default=Path("reproduction"), help="the folder for plots and tables"
    )
    parser.add_argument(
        "--only", nargs="+", action="extend", choices=_NEEDS, metavar="NAME", help=", ".join(_NEEDS)
    )
    parser.add_argument("--repeats", type=int, default=5, help="of each size of square (5)")
    parser.add_argument("--models", type=Path, help="the folder that holds YuNet and SFace")


def run(arguments: argparse.Namespace) -> int:
    names = list(dict.fromkeys(arguments.only or _NEEDS))
    _check(arguments, names)
    data = DataSets(arguments.data, localizer_for("yunet", arguments.models))
    experiments: dict[str, Callable[[DataSets], Report]] = {
        "talking": first_paper.talking,
        "occlusion": lambda data: first_paper.occlusion(data, arguments.repeats),
        "pose": first_paper.pose,
        "table2": second_paper.table_2,
        "time-gap": first_paper.time_gap,
        "masks": first_paper.masks,
        "ablation": lambda data: ablation.ablation(data, arguments.models),
        "departures": ablation.departures,
        "cost": lambda data: cost.cost(data, arguments.models),
    }
    # The arrays are small, so more threads would only spin, and spoil the timings.
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        for number, name in enumerate(names, 1):
            say(f"{number} of {len(names)}: {name}")
            report = experiments[name](data)
            text = "\n".join(table.markdown() for table in report.tables)
            print(text, flush=True)
            for file, contents in {f"{name}.md": text.encode(), **report.plots}.items():
                write_atomically(arguments.out / file, contents)
    for path in data.faceless:
        say(f"{path}: no face found; left out.")
    say(f"The tables and plots are in {arguments.out}.")
    return 0


def _check(arguments: argparse.Namespace, names: list[str]) -> None:
    """Fail now, not minutes into the run."""
    if arguments.repeats < 1:
        raise FacelatchError(f"--repeats {arguments.repeats}: give 1 or more.")
    for name in names:
        for folder in _NEEDS[name]:
            if not (arguments.data / folder).is_dir():
                raise FacelatchError(
                    f"{arguments.data / folder}: no such folder, and {name} needs it. Lay the "
                    "data out as docs/method/papers.md says, or choose experiments with --only."
                )
    if {"ablation", "cost"} & set(names):
        fetch("embedder", arguments.models)
    arguments.out.mkdir(parents=True, exist_ok=True)
