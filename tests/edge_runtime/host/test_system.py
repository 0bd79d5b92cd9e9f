import resource
from pathlib import Path

import pytest

from edge_runtime.errors import FacelatchError
from edge_runtime.host.system import require_free_descriptors


def test_a_door_that_has_nearly_used_up_its_descriptors_stops(monkeypatch):
    require_free_descriptors()
    used = len(list(Path("/proc/self/fd").iterdir()))
    monkeypatch.setattr(resource, "getrlimit", lambda which: (used + 1, used + 1))
    with pytest.raises(FacelatchError, match="file descriptors"):
        require_free_descriptors()
