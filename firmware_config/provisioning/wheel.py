"""The device's wheel, packed from the installed code, so that no checkout or network is needed."""

import base64
import hashlib
import io
import zipfile
from importlib import metadata
from pathlib import Path

import edge_runtime
import firmware_config

_DEVICE_CODE = ((edge_runtime, "**/*.py"), (firmware_config, "*.py"), (firmware_config, "pi/*.py"))
_WHEEL = "Wheel-Version: 1.0\nGenerator: facelatch\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def device_wheel() -> tuple[str, bytes]:
    """The wheel's file name and content. The same code gives the same bytes."""
    installed = metadata.distribution("facelatch")
    stem = f"facelatch-{installed.version}"
    files = {}
    for package, pattern in _DEVICE_CODE:
        folder = Path(package.__path__[0])
        for path in sorted(folder.glob(pattern)):
            files[path.relative_to(folder.parent).as_posix()] = path.read_bytes()
    for file in installed.files or ():
        if file.parent.name == "licenses":
            files[f"{stem}.dist-info/licenses/{file.name}"] = file.read_binary()
    command = installed.entry_points["facelatch-edge"]
    texts = {
        "METADATA": _metadata(installed),
        "WHEEL": _WHEEL,
        "entry_points.txt": f"[console_scripts]\n{command.name} = {command.value}\n",
    }
    files |= {f"{stem}.dist-info/{name}": text.encode() for name, text in texts.items()}
    record = f"{stem}.dist-info/RECORD"
    lines = [f"{name},sha256={_digest(data)},{len(data)}\n" for name, data in files.items()]
    files[record] = "".join([*lines, f"{record},,\n"]).encode()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return f"{stem}-py3-none-any.whl", buffer.getvalue()


def _metadata(installed: metadata.Distribution) -> str:
    fields = ("Name", "Version", "Summary", "Requires-Python")
    lines = [
        "Metadata-Version: 2.1",
        *(f"{field}: {installed.metadata[field]}" for field in fields),
        *(f"Requires-Dist: {need}" for need in installed.requires or () if "extra ==" not in need),
    ]
    return "".join(f"{line}\n" for line in lines)


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
