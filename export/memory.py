"""How much memory a bundle needs on the device."""

import math
from typing import get_args

from edge_runtime.bundle.contents import Contents
from edge_runtime.bundle.manifest import Precision
from edge_runtime.limits import MIB

# Peak resident memory of `run` with MQTT, measured by `make bench`, less the bundle's own share.
_RUNTIME_MIB = 100


def memory_needed(contents: Contents) -> dict[Precision, int]:
    size = sum(member.size for member in contents.members.values())
    return dict.fromkeys(get_args(Precision), _RUNTIME_MIB + math.ceil(size / MIB))
