"""Options that several commands share."""

import argparse
from pathlib import Path

from edge_runtime.bundle.keys import default_key_path


def add_key_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--key",
        type=Path,
        default=default_key_path(),
        metavar="FILE",
        help="the site's signing key (default: %(default)s)",
    )
