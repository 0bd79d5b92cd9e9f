"""Getting the pretrained networks: from their makers, or from the user's folder."""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from edge_runtime.bundle.networks import Network
from edge_runtime.errors import FacelatchError
from edge_runtime.vision.face import Localizer
from edge_runtime.vision.haar import Haar
from edge_runtime.vision.yunet import YuNet
from training.cache import cache_folder, code_fingerprint, load, save
from training.shipped.strangers import load_shipped


@dataclass(frozen=True)
class Source:
    url: str
    sha256: str

    @property
    def file(self) -> str:
        return self.url.rpartition("/")[2]


_MINIFASNET = (
    "https://raw.githubusercontent.com/minivision-ai/Silent-Face-Anti-Spoofing/"
    "b6d5f04ad78778917853b25c778acef6d5626d15/resources/anti_spoof_models/"
)
SOURCES = {
    "detector": Source(
        "https://huggingface.co/opencv/face_detection_yunet/resolve/main/"
        "face_detection_yunet_2023mar_int8bq.onnx",
        "49f000ec501fef24739071fc7e68267d32209045b6822c0c72dce1da25726f10",
    ),
    "embedder": Source(
        "https://huggingface.co/opencv/face_recognition_sface/resolve/main/"
        "face_recognition_sface_2021dec_int8bq.onnx",
        "fb143eea07838aa532d1c95df5f69899974ea0140e1fba05e94204be13ed74ee",
    ),
    "liveness": Source(
        _MINIFASNET + "2.7_80x80_MiniFASNetV2.pth",
        "a5eb02e1843f19b5386b953cc4c9f011c3f985d0ee2bb9819eea9a142099bec0",
    ),
    "liveness_wide": Source(
        _MINIFASNET + "4_0_0_80x80_MiniFASNetV1SE.pth",
        "84ee1d37d96894d5e82de5a57df044ef80a58be2b218b5ed7cdfd875ec2f5990",
    ),
}
_WITHOUT = {
    "liveness": "liveness model, so it recognizes and logs, but opens a door only where liveness "
    "is turned off",
    "liveness_wide": "second liveness model, so more screens pass for live",
}


class ModelUnavailableError(FacelatchError):
    """A model is absent, as opposed to present and wrong."""

    def __init__(self, source: Source, cause: str) -> None:
        addresses = " , ".join(each.url for each in SOURCES.values())
        super().__init__(
            f"{cause}. Save {addresses} in one folder and pass it with --models DIR, or choose a "
            "method that needs no download: --method pca, ica, lda or 2dlda."
        )
        self.url = source.url


def models_folder(given: str | Path | None) -> Path | None:
    named = given or os.environ.get("FACELATCH_MODELS")
    return Path(named) if named else None


def fetch(job: str, folder: Path | None, download: bool = True) -> bytes:
    """The verified file for `job`. With a folder, nothing is downloaded."""
    source, folder = SOURCES[job], models_folder(folder)
    path = (folder or cache_folder() / "models") / source.file
    if folder is None and download:
        _download(source, path.parent)
    if not path.is_file():
        raise ModelUnavailableError(source, f"{path}: no such model file")
    data = path.read_bytes()
    if hashlib.sha256(data).hexdigest() != source.sha256:
        raise FacelatchError(f"{path}: its SHA-256 is wrong. Download it again from {source.url}")
    return data


def localizer_for(name: str, folder: Path | None) -> Localizer:
    if name == "haar":
        return Haar()
    return YuNet(Network(network_graphs("detector", folder)["detector.onnx"]))


def liveness_graphs(folder: Path | None, download: bool) -> tuple[dict[str, bytes], list[str]]:
    """The members for the liveness networks that can be had, and a note on one that cannot."""
    graphs: dict[str, bytes] = {}
    for job, without in _WITHOUT.items():
        try:
            graphs |= network_graphs(job, folder, download)
        except ModelUnavailableError as error:
            remedy = f"To add it, put {error.url} in the folder that --models names."
            return graphs, [f"The bundle has no {without}. {remedy}"]
    return graphs, []


def network_graphs(job: str, folder: Path | None, download: bool = True) -> dict[str, bytes]:
    """The bundle's members for one pretrained network."""
    published = fetch(job, folder, download)
    path = cache_folder() / "graphs" / job
    made_by, graphs = load(path, tuple[str, dict[str, bytes]]) or ("", {})
    if made_by != code_fingerprint():
        # Importing onnx and exporting take longer than training again on cached faces.
        from export.pretrained.members import export_members

        shipped = load_shipped()
        graphs = export_members(job, published, shipped.reach, shipped.normalizer)
        with suppress(FacelatchError):
            save(path, (code_fingerprint(), graphs))
    return graphs


def _download(source: Source, folder: Path) -> None:
    import pooch  # Slow to import, and only needed without a folder.

    pooch.get_logger().setLevel("ERROR")
    try:
        pooch.retrieve(source.url, source.sha256, source.file, folder)
    except ValueError as error:
        raise ModelUnavailableError(
            source, f"{source.file}: the download has the wrong SHA-256"
        ) from error
    except OSError as error:
        raise ModelUnavailableError(
            source, f"{source.file}: the download failed ({type(error).__name__})"
        ) from error
