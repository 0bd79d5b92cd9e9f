import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import facelatch

ROOT = Path(__file__).parents[2]


@pytest.fixture
def folder(nuaa_site, data, tmp_path):
    shutil.copytree(nuaa_site.people, tmp_path / "people")
    shutil.copytree(data("nuaa") / "live" / "0004" / "0004_01_06_03", tmp_path / "visit")
    return tmp_path


def test_the_documented_examples_run(folder, models, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    monkeypatch.setenv("FACELATCH_MODELS", str(models))
    for example in re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/reference/api.md").read_text(), re.S
    ):
        exec(example, {})
    assert "granted 0004 recognized" in capsys.readouterr().out


def test_every_public_name_exists_and_is_documented():
    page = (ROOT / "docs/reference/api.md").read_text()
    assert all(getattr(facelatch, name) and f"`{name}" in page for name in facelatch.__all__)


def test_recognizing_imports_none_of_the_desktops_libraries(nuaa_site, folder):
    script = """
import sys, facelatch
recognizer = facelatch.open_recognizer(sys.argv[1], trusted_key=sys.argv[2])
frames = facelatch.read_frames("visit")
assert any(visit.granted for seconds, frame in frames for visit in recognizer.feed(frame, seconds))
print(*sys.modules)
"""
    words = [sys.executable, "-c", script, nuaa_site.bundle, f"{nuaa_site.key}.pub"]
    loaded = set(subprocess.check_output(words, cwd=folder, text=True).split())
    assert not loaded & {"sklearn", "scipy", "onnx", "matplotlib", "PIL", "training", "export"}
